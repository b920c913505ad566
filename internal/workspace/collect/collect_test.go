package collect

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
)

var layerCases = []struct{ name, script, expected string }{
	{"edits", "f a=new|f new=x|d src|x src/b|f src/c=c", "~a +new -src/b"},
	{"replaced directory", "o src|f src/c=c|l src/d=/etc/passwd", "-src/b +src/d"},
	{"file and directory replace each other", "d a|f a/x=x|f src=x", "-a +a/x +src -src/b -src/c"},
	{"special files", "s a|s fifo|f new=x", "+new !a !fifo"},
	{"too large", "T a|T sparse|f new=x", "+new !a !sparse"},
	{
		"git directories",
		"d .git|f .git/config=x|d .GIT|f git~1=x|f .git. =x|f .g\u200cit=x|f x\\.git=x|f .github=x",
		"+.github !.git !.GIT !git~1 !.git.  !.g\u200cit !x\\.git",
	},
	{
		"paths that leave the tree",
		"f ..=x|f ../x=x|f /etc/x=x|d src|f src/../../x=x|f src//x=x|f ./x=x",
		"!.. !src//x !./x",
	},
	{"through a link", "l up=..|f up/x=x|d up|f up/y=x", "+up"},
	{"initial ignore rules", "f .gitignore=|d out|f out/x=x|f x.log=x", "~.gitignore !x.log !out/x"},
	{"full ignored directory", "d out|f out/1=x|f out/2=x|f out/3=x|f out/4=x|d out/d|f out/d/5=x", "!out/"},
	{"final ignore rules", "d new|f new/.gitignore=*.tmp|f new/x.tmp=x|f x.tmp=x", "+new/.gitignore +x.tmp !new/x.tmp"},
	{
		"directory in place of an ignore file",
		"d .gitignore|d .gitignore/d|f .gitignore/d/x=x|f x.log=x",
		"-.gitignore +.gitignore/d/x !x.log",
	},
	{"names that git could misread", "f :(glob)x=x|f :!x.log=x|f -x=x|f a\nb=x|f *=x", "+* +-x +:(glob)x +a\nb !:!x.log"},
	{"exports", "f kept.log=x|d out|d out/keep|f out/keep/x=x|f out/y=x", "+kept.log +out/keep/x !out/y"},
	{"hidden", "f x.key=x|l deep=src|f new=x", "+new !deep !x.key"},
	{"read-only", "f ci=x|f new=x", "+new !ci/job !ci"},
	{
		"Cordon's own directory",
		"d .cordon|d .cordon/Results|f .cordon/Results/x=x|f .cordon/x=x",
		"+.cordon/x !.cordon/Results",
	},
	{"link above Cordon's directory", "l .cordon=/tmp|l .gitmodules=x", "!.cordon !.gitmodules"},
}

func TestCollectLayerSelectsValidChanges(t *testing.T) {
	t.Parallel()
	request := newRequest(t)
	for _, test := range layerCases {
		if actual := summarizeResult(mustCollect(t, request, parseLayer(test.script))); actual != test.expected {
			t.Errorf("%s:\ngot  %q\nwant %q", test.name, actual, test.expected)
		}
	}
}

// FuzzLayer checks that a valid change is collected whatever else the layer has, and
// that the collected paths form a tree inside the workspace that the policy allows.
func FuzzLayer(f *testing.F) {
	for _, test := range layerCases {
		f.Add(test.script)
	}
	request := newRequest(f)
	f.Fuzz(func(t *testing.T, script string) {
		// The snapshot has this file, so no ignore rule applies to it.
		result := mustCollect(t, request, parseLayer("f a=valid content|"+script))
		present := map[string]bool{".gitignore": true, "a": true, "src/b": true, "src/c": true, "ci/job": true}
		for _, file := range result.Changes.Files {
			name := string(file.Path)
			present[name] = file.New.Mode != 0
			_, hidden := request.Files.Hide.Match(name)
			inGit := slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
			isProtected := inGit || hidden || name == "ci/job" || strings.HasPrefix(name, ".cordon/results/")
			if !filepath.IsLocal(name) || path.Clean(name) != name || isProtected {
				t.Errorf("%q was collected", name)
			}
		}
		for name, exists := range present {
			for dir := path.Dir(name); exists && dir != "."; dir = path.Dir(dir) {
				if present[dir] {
					t.Errorf("%q lies below the file or link %q", name, dir)
				}
			}
		}
		if file, _ := changeset.FindFile(result.Changes.Files, "a"); !file.New.Exists() {
			t.Errorf("the valid change was lost: %q", summarizeResult(result))
		}
	})
}

func TestExceededQuotaAffectsOnlyItsDirectory(t *testing.T) {
	t.Parallel()
	entries := parseLayer("f a=new|d out|d out/keep")
	for i := range maxEntriesPerQuota + 1 {
		entries = append(entries, layer.Entry{Kind: layer.File, Path: fmt.Sprint("out/keep/", i)})
	}
	actual := summarizeResult(mustCollect(t, newRequest(t), append(entries, parseLayer("f z=x")...)))
	if actual != "~a +z !out/" {
		t.Errorf("got %.200q", actual)
	}
}

func TestDeepDirectoriesAreLeftOut(t *testing.T) {
	t.Parallel()
	script := "f a=new"
	for depth := range 2 * maxPathDepth {
		script += "|d " + strings.Repeat("d/", depth) + "d"
	}
	actual := summarizeResult(mustCollect(t, newRequest(t), parseLayer(script)))
	if expected := "~a !" + strings.Repeat("d/", maxPathDepth) + "d"; actual != expected {
		t.Errorf("got %q", actual)
	}
}

func TestHugeIgnoreFilesAreNotApplied(t *testing.T) {
	t.Parallel()
	comment := "#" + strings.Repeat("x", maxIgnoreFileSize)
	var entries fakeLayer
	for i := range maxTotalIgnoreSize/maxIgnoreFileSize + 1 {
		entries = append(entries, parseLayer(fmt.Sprintf("d %d|f %[1]d/.gitignore=%s", i, comment))...)
	}
	result := mustCollect(t, newRequest(t), append(entries, parseLayer("f new=x|f x.log=x")...))
	if actual := summarizeResult(result); !strings.HasSuffix(actual, "+new !x.log") || len(result.Notes) != 1 {
		t.Errorf("got %q with the notes %q", actual, result.Notes)
	}
}

func TestCaseCollisionsAreDropped(t *testing.T) {
	t.Parallel()
	request := newRequest(t)
	c := newCollector(request)
	changes := []*change{{path: "a", original: c.manifest.Find("a")}}
	// A replaces a, which is deleted. The last two differ in Unicode form alone.
	for _, name := range []string{"A", "SRC/new", "X.KEY", "src/B", "new", "NEW", "caf\u00e9", "cafe\u0301"} {
		changes = append(changes, &change{path: name, written: &layer.Entry{Kind: layer.File}})
	}
	c.dropCaseCollisions(changes)
	actual := summarizeResult(&c.result)
	if expected := "!SRC/new !X.KEY !src/B !NEW !cafe\u0301"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestIsValidBranch(t *testing.T) {
	t.Parallel()
	for name, valid := range map[string]bool{
		"main": true, "feature/ü-1": true,
		"": false, "HEAD": false, "-f": false, "a..b": false, "a//b": false, ".a": false, "a.lock": false,
		"a b": false, "a\x1b[2J": false, "a@{1}": false, "a\xff": false, "../../config": false,
	} {
		if isValidBranch("refs/heads/"+name) != valid {
			t.Errorf("%q: expected %t", name, valid)
		}
	}
}
