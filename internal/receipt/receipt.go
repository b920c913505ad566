// Package receipt signs and verifies the attestation of a run: an in-toto statement in a DSSE envelope.
package receipt

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"time"

	intoto "github.com/in-toto/attestation/go/v1"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/cordon/cordon/sandbox/api"
)

const (
	payloadType   = "application/vnd.in-toto+json"
	predicateType = "https://github.com/cordon/cordon/receipt/v1"
)

// Receipt is the predicate of the statement. Its JSON encoding is a stored format.
type Receipt struct {
	Run          int        `json:"run"`
	BaseCommit   string     `json:"base_commit"`
	Engine       string     `json:"engine"`
	Image        string     `json:"image"`
	PolicyDigest string     `json:"policy_digest"`
	Agent        string     `json:"agent,omitempty"`
	Command      []string   `json:"command"`
	Checks       []Check    `json:"checks"`
	Commits      []string   `json:"commits"`
	ExitCode     int        `json:"exit_code"`
	Reason       api.Reason `json:"reason"`
	Started      time.Time  `json:"started"`
	Ended        time.Time  `json:"ended"`
	// Imported means that the signer validated only the patch, and copied the other fields from a bundle.
	Imported    bool   `json:"imported"`
	AuditSHA256 string `json:"audit_sha256"`
	PatchSHA256 string `json:"patch_sha256"`
}

// Check is one --verify command and its exit code.
type Check struct {
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`
}

// New returns the receipt of result, a finished run. patch and audit are the SHA-256 hashes of its patch and its audit
// log.
func New(result *api.Result, patch, audit hash.Hash) *Receipt {
	r := &Receipt{
		Run: result.ID, BaseCommit: result.BaseCommit, Engine: result.Engine, Image: result.Image,
		PolicyDigest: result.PolicyDigest, Agent: result.Agent, Command: result.Command,
		Checks: []Check{}, Commits: []string{}, ExitCode: *result.ExitCode, Reason: result.Reason,
		Started: result.Started, Ended: *result.Ended, Imported: result.Imported,
		PatchSHA256: hex.EncodeToString(patch.Sum(nil)), AuditSHA256: hex.EncodeToString(audit.Sum(nil)),
	}
	for _, check := range result.Checks {
		r.Checks = append(r.Checks, Check{check.Command, check.ExitCode})
	}
	for _, commit := range result.Commits {
		r.Commits = append(r.Commits, commit.ID)
	}
	return r
}

// VerifyDigest returns an error unless the hexadecimal SHA-256 hash of content equals digest.
func VerifyDigest(content *os.File, digest string) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, content); err != nil {
		return api.NewInvalidArgumentError("cannot "+err.Error(), "Name a file.")
	}
	if hex.EncodeToString(sum.Sum(nil)) != digest {
		return newVerificationError(content.Name() + " is not the file that the receipt names")
	}
	return nil
}

// Sign returns the JSON envelope of r, signed with key, a PEM-encoded private key.
func (r *Receipt) Sign(ctx context.Context, key []byte) ([]byte, error) {
	signer, err := loadKey(key, true)
	if err != nil {
		return nil, err
	}
	statement := &intoto.Statement{
		Type: intoto.StatementTypeUri, PredicateType: predicateType, Predicate: &structpb.Struct{},
		Subject: []*intoto.ResourceDescriptor{{
			Name: fmt.Sprintf("task-%d.patch", r.Run), Digest: map[string]string{"sha256": r.PatchSHA256},
		}},
	}
	predicate, err := json.Marshal(r)
	if err := errors.Join(err, protojson.Unmarshal(predicate, statement.Predicate), statement.Validate()); err != nil {
		return nil, fmt.Errorf("build in-toto statement: %w", err)
	}
	payload, err := protojson.Marshal(statement)
	if err != nil {
		return nil, fmt.Errorf("encode in-toto statement: %w", err)
	}
	envelopeSigner, err := dsse.NewEnvelopeSigner(signer)
	if err != nil {
		return nil, fmt.Errorf("create signer: %w", err)
	}
	envelope, err := envelopeSigner.SignPayload(ctx, payloadType, payload)
	if err != nil {
		return nil, fmt.Errorf("sign receipt: %w", err)
	}
	return json.Marshal(envelope)
}

// Verify returns the receipt in data, a JSON envelope, if it has a valid signature by key, a PEM-encoded key.
func Verify(ctx context.Context, data, key []byte) (*Receipt, error) {
	verifier, err := loadKey(key, false)
	if err != nil {
		return nil, err
	}
	envelopeVerifier, err := dsse.NewEnvelopeVerifier(verifier)
	if err != nil {
		return nil, fmt.Errorf("create verifier: %w", err)
	}
	var envelope dsse.Envelope
	if err := json.Unmarshal(data, &envelope); err != nil || envelope.PayloadType != payloadType {
		return nil, newVerificationError("the file is not a receipt, or it was changed")
	}
	if _, err := envelopeVerifier.Verify(ctx, &envelope); err != nil {
		return nil, newVerificationError("this key did not sign the receipt, or the receipt was changed")
	}
	r, err := decodeStatement(&envelope)
	if err != nil {
		return nil, newVerificationError("the signed statement is not one of Cordon's receipts")
	}
	return r, nil
}

// decodeStatement returns the predicate of the statement in envelope, whose subject must be the run's patch.
func decodeStatement(envelope *dsse.Envelope) (*Receipt, error) {
	payload, err := envelope.DecodeB64Payload()
	if err != nil {
		return nil, err
	}
	var statement intoto.Statement
	if err := errors.Join(protojson.Unmarshal(payload, &statement), statement.Validate()); err != nil {
		return nil, err
	}
	var r Receipt
	predicate, err := protojson.Marshal(statement.GetPredicate())
	if err := errors.Join(err, json.Unmarshal(predicate, &r)); err != nil {
		return nil, err
	}
	subjectDigest := statement.GetSubject()[0].GetDigest()["sha256"] // Validate rejects an empty subject list
	if statement.GetPredicateType() != predicateType || subjectDigest != r.PatchSHA256 {
		return nil, errors.New("unexpected predicate type or subject")
	}
	return &r, nil
}

// newVerificationError returns the error for a receipt that fails verification.
func newVerificationError(cause string) error {
	return api.NewError(api.ReasonVerifyFailed, cause, "Do not rely on it.")
}
