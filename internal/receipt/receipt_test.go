package receipt

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/cordon/cordon/sandbox/api"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encodeKeyPair(t *testing.T, key crypto.Signer) (private, public []byte) {
	t.Helper()
	privateDER, err := x509.MarshalPKCS8PrivateKey(key)
	requireNoError(t, err)
	publicDER, err := x509.MarshalPKIXPublicKey(key.Public())
	requireNoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: privateDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER})
}

func newEd25519Key(seed byte) crypto.Signer {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func newTestReceipt() *Receipt {
	ended := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	result := &api.Result{
		ID: 3, Engine: "native", Command: []string{"true"}, ExitCode: new(0), Started: ended, Ended: &ended,
		Commits: []api.Commit{{ID: "abc"}},
	}
	return New(result, sha256.New(), sha256.New())
}

func TestSignedReceiptVerifiesWithEachKeyType(t *testing.T) {
	t.Parallel()
	ecdsaKey, err := ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)
	requireNoError(t, err)
	rsaKey, err := rsa.GenerateKey(cryptorand.Reader, 2048)
	requireNoError(t, err)
	for name, key := range map[string]crypto.Signer{"Ed25519": newEd25519Key(1), "ECDSA": ecdsaKey, "RSA": rsaKey} {
		private, public := encodeKeyPair(t, key)
		// As saved on Windows, and with a block before the key.
		private = slices.Concat([]byte("\ufeff"), pem.EncodeToMemory(&pem.Block{Type: "EC PARAMETERS"}), private)
		private = bytes.ReplaceAll(private, []byte("\n"), []byte("\r\n"))
		expected := newTestReceipt()
		envelope, err := expected.Sign(t.Context(), private)
		requireNoError(t, err)
		actual, err := Verify(t.Context(), envelope, public)
		if err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: verified %+v, %v, expected %+v", name, actual, err, expected)
		}
	}
}

func TestSignRejectsUnusableKeys(t *testing.T) {
	t.Parallel()
	_, public := encodeKeyPair(t, newEd25519Key(1))
	for expected, key := range map[string][]byte{
		"no PEM":         []byte("text"),
		"public key":     public,
		"cannot be used": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("invalid")}),
	} {
		if _, err := newTestReceipt().Sign(t.Context(), key); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}

func TestVerifyRejectsInvalidEnvelopes(t *testing.T) {
	t.Parallel()
	private, public := encodeKeyPair(t, newEd25519Key(1))
	otherPrivate, _ := encodeKeyPair(t, newEd25519Key(2))
	original, err := newTestReceipt().Sign(t.Context(), private)
	requireNoError(t, err)
	// editPayload replaces the first oldText in the payload, and signs the result with key unless that is nil.
	editPayload := func(oldText, newText string, key []byte) []byte {
		var envelope *dsse.Envelope
		requireNoError(t, json.Unmarshal(original, &envelope))
		payload, err := envelope.DecodeB64Payload()
		requireNoError(t, err)
		payload = bytes.Replace(payload, []byte(oldText), []byte(newText), 1)
		envelope.Payload = base64.StdEncoding.EncodeToString(payload)
		if key != nil {
			signer, err := loadKey(key, true)
			requireNoError(t, err)
			envelopeSigner, err := dsse.NewEnvelopeSigner(signer)
			requireNoError(t, err)
			envelope, err = envelopeSigner.SignPayload(t.Context(), payloadType, payload)
			requireNoError(t, err)
		}
		data, err := json.Marshal(envelope)
		requireNoError(t, err)
		return data
	}
	_, err = Verify(t.Context(), editPayload("native", "docker", private), public)
	requireNoError(t, err)
	for name, data := range map[string][]byte{
		"not JSON":             []byte("text"),
		"modified payload":     editPayload("native", "docker", nil),
		"other key":            editPayload("", "", otherPrivate),
		"other predicate type": editPayload("receipt/v1", "other/v1", private),
		"other subject":        editPayload(newTestReceipt().PatchSHA256, strings.Repeat("0", 64), private),
		"no subject":           editPayload(`"subject"`, `"other"`, private),
	} {
		if _, err := Verify(t.Context(), data, public); api.Explain(err).Reason != api.ReasonVerifyFailed {
			t.Errorf("%s: got %v, expected a verification failure", name, err)
		}
	}
}

func TestMatchComparesTheFileDigest(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]bool{"": true, "other": false} {
		path := t.TempDir() + "/patch"
		requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
		file, err := os.Open(path)
		requireNoError(t, err)
		if err := VerifyDigest(file, newTestReceipt().PatchSHA256); (err == nil) != expected {
			t.Errorf("content %q: got %v", content, err)
		}
		requireNoError(t, file.Close())
	}
}
