package cli

import (
	"crypto/sha256"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/receipt"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// maxReceiptSize is the limit for a receipt and for a key file.
const maxReceiptSize = 64 << 20

func (a *app) newReceiptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "receipt",
		GroupID: groupReview,
		Short:   "Sign or verify an attestation of a run",
		Example: `  cordon receipt sign 3 --key key.pem > receipt.json
  cordon receipt verify receipt.json --key public.pem`,
	}
	cmd.AddCommand(a.newReceiptSignCommand(), a.newReceiptVerifyCommand())
	return cmd
}

func (a *app) newReceiptSignCommand() *cobra.Command {
	var keyPath string
	cmd := &cobra.Command{
		Use:               "sign [RUN] --key FILE",
		Short:             "Print a signed in-toto statement for a run",
		Example:           "  cordon receipt sign 3 --key key.pem > receipt.json",
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			key, err := a.readKey(keyPath)
			if err != nil {
				return err
			}
			patchHash, auditHash := sha256.New(), sha256.New()
			result, err := client.WriteAttestationInputs(cmd.Context(), getArg(args, 0), patchHash, auditHash)
			if err != nil {
				return err
			}
			envelope, err := receipt.New(result, patchHash, auditHash).Sign(cmd.Context(), key)
			if err != nil {
				return err
			}
			_, err = a.stdout.Write(append(envelope, '\n'))
			return err
		}),
	}
	cmd.Flags().StringVar(&keyPath, "key", "", "read the private key from the PEM `FILE` (required)")
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) newReceiptVerifyCommand() *cobra.Command {
	var keyPath, patchPath, auditPath string
	cmd := &cobra.Command{
		Use:     "verify FILE --key FILE",
		Short:   "Verify a receipt offline, and print its content",
		Example: "  cordon receipt verify receipt.json --key public.pem --patch task-3.patch",
		Args:    requireArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := a.readKey(keyPath)
			if err != nil {
				return err
			}
			envelope, err := a.readInput(args[0], maxReceiptSize)
			if err != nil {
				return err
			}
			verified, err := receipt.Verify(cmd.Context(), []byte(yamlconf.DecodeText(envelope)), key)
			if err != nil {
				return err
			}
			if err := a.verifyFileDigest(patchPath, verified.PatchSHA256); err != nil {
				return err
			}
			if err := a.verifyFileDigest(auditPath, verified.AuditSHA256); err != nil {
				return err
			}
			a.printInfo(fmt.Sprintf("the receipt is valid: run %d exited %d (%s)",
				verified.Run, verified.ExitCode, verified.Reason))
			return report.WriteJSON(a.stdout, verified)
		},
	}
	cmd.Flags().StringVar(&keyPath, "key", "", "read the public key from the PEM `FILE` (required)")
	cmd.Flags().StringVar(&patchPath, "patch", "", "also verify that `FILE` is the run's patch")
	cmd.Flags().StringVar(&auditPath, "audit", "", "also verify that `FILE` is the run's audit log")
	a.addJSONFlag(cmd)
	return cmd
}

// verifyFileDigest fails unless the SHA-256 of the file at path is digest. It does nothing if path is empty.
func (a *app) verifyFileDigest(path, digest string) error {
	if path == "" {
		return nil
	}
	input, err := a.openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	return receipt.VerifyDigest(input, digest)
}

func (a *app) readKey(path string) ([]byte, error) {
	if path == "" {
		return nil, api.NewInvalidArgumentError("--key is required", "Specify the key's PEM file with --key.")
	}
	return a.readInput(path, maxReceiptSize)
}
