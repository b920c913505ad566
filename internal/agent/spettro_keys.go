package agent

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
)

// spettroKeysEncoding is the encoding of the file from which Spettro reads its API keys.
const spettroKeysEncoding = "spettro-keys"

// encryptSpettroKeys encrypts plaintext with AES-GCM, as Spettro requires. The file contains only placeholders, so
// the key is fixed and public: scrypt (N=32768, r=8, p=1) of the master key "cordon" with the salt "cordon".
func encryptSpettroKeys(plaintext []byte) []byte {
	key, _ := hex.DecodeString("084af95977aac12aa5cb7ed32a08876087bf7c7e0e6ba31b6f56c1c2b178545e")
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCM(block)
	nonce := make([]byte, aead.NonceSize())
	encoded, _ := json.Marshal(struct {
		Salt       []byte `json:"salt"`
		Nonce      []byte `json:"nonce"`
		Ciphertext []byte `json:"ciphertext"`
	}{[]byte("cordon"), nonce, aead.Seal(nil, nonce, plaintext, nil)})
	return encoded
}
