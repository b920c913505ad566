package changeset

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"testing"
)

func TestPathWithin(t *testing.T) {
	t.Parallel()
	for dir, expected := range map[string]bool{".": true, "a": true, "a/bc": true, "a/b": false, "a/bc/d": false} {
		if actual := Path("a/bc").IsWithin(dir); actual != expected {
			t.Errorf("a/bc within %q = %v, expected %v", dir, actual, expected)
		}
	}
}

func TestPathSurvivesJSONForAnyBytes(t *testing.T) {
	t.Parallel()
	random := rand.NewChaCha8([32]byte{1})
	for length := range 200 {
		name := make([]byte, length)
		_, _ = random.Read(name)
		encoded, err := json.Marshal(Path(name))
		var decoded Path
		requireNoError(t, errors.Join(err, json.Unmarshal(encoded, &decoded)))
		if decoded != Path(name) {
			t.Fatalf("%q was decoded as %q", name, decoded)
		}
	}
}
