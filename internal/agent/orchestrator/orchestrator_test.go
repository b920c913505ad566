package orchestrator

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnyMarkerPathIdentifiesAnOrchestrator(t *testing.T) {
	t.Parallel()
	for marker, expected := range map[string]string{
		".skep": Skep, ".spettro": Spettro, "spettro.agents.toml": Spettro, "specs": "",
	} {
		root := t.TempDir()
		if err := os.WriteFile(filepath.Join(root, marker), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, detected := range Detect(root) {
			names = append(names, detected.Name)
		}
		if strings.Join(names, ",") != expected {
			t.Errorf("%s: detected %q, expected %q", marker, names, expected)
		}
	}
}
