package receipt

import (
	"encoding/pem"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"

	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

// loadKey parses the first PEM key block in keyFile. It rejects a public key if needsPrivateKey is set.
func loadKey(keyFile []byte, needsPrivateKey bool) (signer dsse.SignerVerifier, err error) {
	const fix = "Use an Ed25519, ECDSA or RSA key in PEM, with no password. " +
		"`openssl genpkey -algorithm ed25519 -out key.pem` makes one."
	// `openssl ecparam -genkey` writes the curve in a block before the key.
	block, rest := pem.Decode([]byte(yamlconf.DecodeText(keyFile)))
	for block != nil && !strings.HasSuffix(block.Type, " KEY") {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, api.NewInvalidArgumentError("the key file contains no PEM-encoded key", fix)
	}
	key, err := signerverifier.LoadKey(pem.EncodeToMemory(block))
	switch {
	case err != nil:
	case needsPrivateKey && key.KeyVal.Private == "":
		return nil, api.NewInvalidArgumentError("the key file contains a public key", "Sign with the private key.")
	case key.KeyType == signerverifier.ED25519KeyType:
		signer, err = signerverifier.NewED25519SignerVerifierFromSSLibKey(key)
	case key.KeyType == signerverifier.ECDSAKeyType:
		signer, err = signerverifier.NewECDSASignerVerifierFromSSLibKey(key)
	default:
		signer, err = signerverifier.NewRSAPSSSignerVerifierFromSSLibKey(key)
	}
	if err != nil {
		return nil, api.NewInvalidArgumentError("the key cannot be used: "+err.Error(), fix)
	}
	return signer, nil
}
