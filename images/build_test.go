package images

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestImageIsRebuiltOnlyWhenACopiedFileChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeFile("Dockerfile", "FROM scratch\nCOPY src link /")
	f.writeFile(".dockerignore", "src/*.log")
	for _, step := range []struct {
		name, content      string
		expectedBuildCount int
	}{{"src/a", "1", 1}, {"other", "1", 1}, {"src/a.log", "1", 1}, {"src/a", "1", 1}, {"src/a", "22", 2}} {
		f.writeFile(step.name, step.content)
		_, err := f.resolveImage("Dockerfile")
		testkit.Must(t, err)
		if f.buildCount != step.expectedBuildCount {
			t.Errorf("build count = %d after %+v", f.buildCount, step)
		}
	}
	testkit.Must(t, os.Symlink("other", f.request.Root+"/link"))
	f.assertImageFiles("Dockerfile", "Dockerfile link other src/a")
	f.writeFile("other", "22")
	f.assertImageFiles("Dockerfile", "Dockerfile link other src/a")
	if f.buildCount != 4 {
		t.Errorf("build count = %d, expected a rebuild for a symlink and one for its target", f.buildCount)
	}
}

func TestContextFilterOverridesDockerignoreAndTheCache(t *testing.T) {
	t.Parallel()
	for _, ref := range []string{"Dockerfile", devcontainerAlias} {
		f := newFixture(t)
		f.writeFile("Dockerfile", "FROM scratch\nCOPY . .")
		f.writeFile(".devcontainer.json", `{"build": {"dockerfile": "Dockerfile"}}`)
		f.writeFile(".dockerignore", ".devcontainer.json\nprivate\n!private/a")
		for _, name := range []string{"private/a", "private/b", "src/private"} {
			f.writeFile(name, "")
		}
		f.assertImageFiles(ref, "Dockerfile private/a src/private")

		var notes string
		f.request.AddNote = func(note string) { notes += note }
		f.request.NewContextFilter = func() (ContextFilter, error) {
			return func(path string, _ fs.DirEntry) bool { return strings.Contains(path, "/private") }, nil
		}
		f.assertImageFiles(ref, "Dockerfile")
		if !strings.Contains(notes, "private/a, src/private.") {
			t.Errorf("notes = %q, expected the withheld paths", notes)
		}
	}
}
