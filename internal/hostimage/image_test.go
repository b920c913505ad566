//go:build linux

package hostimage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/testkit"
)

// fixture is a directory with a home directory and a workspace. Its methods expand $DIR to that directory.
type fixture struct {
	t   *testing.T
	dir string
}

func newFixture(t *testing.T, files ...string) fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	f := fixture{t: t, dir: dir}
	for _, name := range append(files, "home/.profile", "work/README") {
		f.writeFile(name, "")
	}
	return f
}

func (f fixture) writeFile(name, content string) {
	path := filepath.Join(f.dir, name)
	testkit.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Must(f.t, os.WriteFile(path, []byte(content), 0o644))
}

func (f fixture) expandWords(words string) []string {
	return strings.Fields(strings.ReplaceAll(words, "$DIR", f.dir))
}

func (f fixture) buildImage(variables, toolchains string) (*Image, error) {
	return Build(Request{
		Environ: f.expandWords("HOME=$DIR/home " + variables), Home: f.dir + "/home", Root: f.dir + "/work",
		Toolchains: f.expandWords(toolchains), MaskCacheDir: f.t.TempDir(),
	})
}

func (f fixture) mustBuildImage(variables string) *Image {
	image, err := f.buildImage(variables, "")
	testkit.Must(f.t, err)
	f.t.Cleanup(image.Release)
	return image
}

// listMounts returns TYPE:PATH for the mounts of image in the fixture.
func (f fixture) listMounts(image *Image) string {
	var mounts []string
	for _, mount := range image.Mounts {
		if name, found := strings.CutPrefix(mount.Destination, f.dir+"/"); found {
			mounts = append(mounts, mount.Type+":"+name)
		}
	}
	return strings.Join(mounts, " ")
}

func TestOnlyProgramsAndCachesAreMounted(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ files, variables, toolchains, expected string }{
		"default directory": {
			files:    "home/.cargo/bin/cargo home/.cargo/registry/a home/.cargo/credentials.toml",
			expected: "bind:home/.cargo/bin overlay:home/.cargo/registry",
		},
		"private directory outside home": {
			files: "cargo/bin/cargo", variables: "CARGO_HOME=$DIR/cargo", expected: "scratch:cargo bind:cargo/bin",
		},
		"variable names home":       {variables: "GOCACHE=$DIR/home"},
		"variable names a parent":   {variables: "JAVA_HOME=$DIR"},
		"relative variable":         {variables: "GOROOT=."},
		"programs in the workspace": {files: "work/jdk/java", variables: "JAVA_HOME=$DIR/work/jdk"},
		"toolchains": {
			files: "sdk/a home/cache/a", toolchains: "$DIR/sdk ~/cache:cache $DIR/absent",
			expected: "bind:sdk overlay:home/cache",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, strings.Fields(test.files)...)
			image, err := f.buildImage(test.variables, test.toolchains)
			testkit.Must(t, err)
			if mounts := f.listMounts(image); mounts != test.expected {
				t.Errorf("mounts = %q, expected %q", mounts, test.expected)
			}
		})
	}
}

func TestUnsafeToolchainsAreRejected(t *testing.T) {
	t.Parallel()
	for _, toolchain := range []string{"relative", "~", "~/.cargo", "~/.m2:cache", "$DIR", "/etc"} {
		if _, err := newFixture(t).buildImage("", toolchain); err == nil {
			t.Errorf("the toolchain %s was accepted", toolchain)
		}
	}
}

func TestSymlinkInTheWorkspaceIsNotMounted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "private/key")
	for link, expected := range map[string]string{"work/cache": "", "cache": "overlay:cache"} {
		testkit.Must(t, os.Symlink(f.dir+"/private", f.dir+"/"+link))
		if mounts := f.listMounts(f.mustBuildImage("GOCACHE=$DIR/" + link)); mounts != expected {
			t.Errorf("mounts for %s = %q, expected %q", link, mounts, expected)
		}
	}
}

func TestEnvironmentHasOnlyVisiblePathsAndKnownVariables(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "go/bin/go", "other/tool", "modules/a")
	f.writeFile("home/.config/go/env", "GOMODCACHE="+f.dir+"/modules\r\nGOFLAGS=-x\r\n")
	image := f.mustBuildImage("GOROOT=$DIR/go PATH=$DIR/other:.:$DIR/work/bin:$DIR/go/bin LANG=C TOKEN=fake")
	for name, expected := range map[string]string{
		"PATH":       "$DIR/home/.local/bin:$DIR/work/bin:$DIR/go/bin:/usr/local/bin:/usr/bin:/bin:$DIR/home/go/bin",
		"GOMODCACHE": "$DIR/modules", "LANG": "C", "TOKEN": "", "GOFLAGS": "",
	} {
		if actual := strings.ReplaceAll(environ.List(image.Env).Get(name), f.dir, "$DIR"); actual != expected {
			t.Errorf("%s = %q, expected %q", name, actual, expected)
		}
	}
}

func TestCredentialsInAPrefixAreReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "go/bin/go")
	f.writeFile("go/etc/npmrc", "_authToken=fake")
	f.writeFile("go/go.env", "GOPROXY=https://proxy.example,https://proxy.test/?token=fake\n")
	replacements := map[string]string{}
	for _, file := range f.mustBuildImage("GOROOT=$DIR/go PATH=$DIR/go/bin").Files {
		replacements[file.Path] = string(file.Data)
	}
	for _, name := range []string{"go/etc/npmrc", "go/go.env"} {
		if content, found := replacements[f.dir+"/"+name]; !found || strings.Contains(content, "fake") {
			t.Errorf("replacement of %s = %q, %t; expected one without the token", name, content, found)
		}
	}
}

func TestMaskMountsRedactsATokenInAURLPath(t *testing.T) {
	t.Parallel()
	const name = "a/resolver-status.properties"
	f := newFixture(t)
	f.writeFile("home/.m2/repository/"+name, `https\://packagecloud.io/priv/fake/a`)
	image := f.mustBuildImage("")
	image.Mounts = image.Mounts[len(image.Mounts)-1:]
	mounts := slices.Clone(image.Mounts)
	testkit.Must(t, image.MaskMounts(t.Context(), mounts))
	data, err := os.ReadFile(filepath.Join(engine.GetMaskDirectory(mounts[0]), name))
	if expected := `https\://packagecloud.io/priv/xxxx/a`; string(data) != expected {
		t.Errorf("masked file = %q, %v; expected %q", data, err, expected)
	}
}

func TestToolchainDescriptionChangesWithTheSelectedVersion(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "home/.pyenv/versions/3.13/bin/python")
	describeToolchains := func() string {
		lines := f.mustBuildImage("").DescribeToolchains(nil)
		isOutsideFixture := func(line string) bool { return !strings.Contains(line, f.dir) }
		return strings.Join(slices.DeleteFunc(lines, isOutsideFixture), "\n")
	}
	for _, name := range []string{"home/.pyenv/version", "home/.pyenv/versions/3.14/bin/python"} {
		before := describeToolchains()
		if repeated := describeToolchains(); repeated != before {
			t.Errorf("description = %q, expected the unchanged %q", repeated, before)
		}
		f.writeFile(name, "3.14")
		if describeToolchains() == before {
			t.Errorf("the description did not change with %s", name)
		}
	}
}
