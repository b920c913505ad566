package textutil

import (
	"encoding/base64"
	"math/rand/v2"
	"testing"
)

func TestIsWordLike(t *testing.T) {
	for expected, values := range map[bool][]string{
		true: {
			"lmstudio", "lm-studio", "LMStudio", "ollama", "EMPTY", "not-needed", "sk-no-key-required", "token-abc123",
			"sk-1234", "sk-xxxxxxxx", "apiKey", "llama.cpp", "vllm", "placeholder",
		},
		false: {
			"x7Kq2mVd", "s3cr3t-value", "9f86d081884c7d65", "qzxvbnmk", "aBeDiFoG", "sk-1234567890", "pa$$word",
			"made-up-company-key", "sk-made-up-0123456789abcdefghijklmnop",
		},
	} {
		for _, value := range values {
			if IsWordLike(value) != expected {
				t.Errorf("IsWordLike(%q) = %v", value, !expected)
			}
		}
	}
}

func TestRandomKeysAreRarelyWordLike(t *testing.T) {
	const keyCount = 100_000
	random, key, matchCount := rand.NewChaCha8([32]byte{}), make([]byte, 12), 0
	for range keyCount {
		_, _ = random.Read(key)
		if IsWordLike(base64.RawURLEncoding.EncodeToString(key)) {
			matchCount++
		}
	}
	if matchCount > keyCount/1000 {
		t.Errorf("%d of %d random 16-character keys are word-like", matchCount, keyCount)
	}
}
