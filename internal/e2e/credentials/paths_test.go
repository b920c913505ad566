//go:build linux

package credentials

import (
	"path"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

const secretURL = "https://" + username + ":" + password + "@registry.test/dep"

// metadataFiles are where other tools, and other versions of the tested ones, record a URL. A relative path is in the
// repository.
var metadataFiles = []string{
	"~/.asdf/installs/nodejs/26/etc/npmrc",
	"~/.asdf/plugins/nodejs/.git/config",
	"~/.bun/install/cache/0123.npm",
	"~/.cache/node/corepack/v1/yarn/4/.corepack",
	"~/.cache/pip/http-v2/0/1/2",
	"~/.cache/pip/wheels/01/23/45/6789/origin.json",
	"~/.cache/uv/environments-v2/0123/lib/python3/site-packages/dep.dist-info/direct_url.json",
	"~/.cache/uv/git-v0/db/0123/.git/FETCH_HEAD",
	"~/.cache/uv/sdists-v9/index/0123/dep/1.0/revision.http",
	"~/.cache/uv/sdists-v9/url/0123/4567/metadata.msgpack",
	"~/.cache/yarn/v6/npm-@scope-dep/node_modules/@scope/dep/.yarn-metadata.json",
	"~/.cargo/git/checkouts/dep-0123/4567/.git/modules/library/config",
	"~/.cargo/git/db/dep-0123/FETCH_HEAD",
	"~/.cargo/registry/index/registry.test-0123/.git/FETCH_HEAD",
	"~/.gradle/caches/modules-2/metadata-2.107/resource-at-url.bin",
	"~/.local/share/fnm/node-versions/v26/installation/etc/npmrc",
	"~/.local/share/mise/installs/maven/3/conf/settings.xml",
	"~/.local/share/pipx/venvs/dep/pipx_metadata.json",
	"~/.local/share/pnpm/store/v10/https+" + username + "+" + password + "@registry.test+dep.tgz/integrity.json",
	"~/.local/share/pnpm/store/v10/index/01/23-https+++" + username + "+" + password + "@registry.test+dep.tgz.json",
	"~/.local/share/uv/tools/dep/lib/python3/site-packages/dep.dist-info/direct_url.json",
	"~/.local/share/uv/tools/dep/uv-receipt.toml",
	"~/.m2/repository/group/dep/1/_remote.repositories",
	"~/.nuget/packages/dep/1.0/.nupkg.metadata",
	"~/.nvm/versions/node/v26/etc/npmrc",
	"~/.pyenv/versions/3.14/pip.conf",
	"~/.sdkman/candidates/maven/3/conf/settings.xml",
	"~/.volta/tools/image/node/26/etc/npmrc",
	"~/conda/conda-meta/dep.json",
	"~/conda/envs/other/conda-meta/history",
	"~/conda/pkgs/urls.txt",
	"~/golang/go.env",
	"~/venv/bin/activate",
	"~/venv/lib/python3/site-packages/dep.dist-info/direct_url.json",
	".venv/bin/activate.fish",
	".venv/lib/python3/site-packages/dep.dist-info/direct_url.json",
	"node_modules/.modules.yaml",
	"node_modules/.pnpm/lock.yaml",
	"node_modules/.yarn-integrity",
	"node_modules/.yarn-state.yml",
	"node_modules/dep/.npmrc",
	"node_modules/dep/package.json",
}

func TestPromise2KnownMetadataFilesShowNoPassword(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, env *testkit.Env) {
		script := "printf 'node_modules\\n.venv\\n' > .gitignore; mkdir -p .venv ~/conda/bin ~/golang/bin\n" +
			"touch .venv/pyvenv.cfg\n"
		for _, name := range metadataFiles {
			script += "mkdir -p " + path.Dir(name) + `; echo '"_resolved": "` + secretURL + `"' > ` + name + "\n"
		}
		env.Sh(script)
		env.Write(env.Home+"/.config/cordon/config.yml", "toolchains: [~/conda, ~/golang]\n")
		env.Variables = append(env.Variables, "VIRTUAL_ENV="+env.Home+"/venv",
			"PATH="+env.Sh("echo ~/conda/bin:$HOME/golang/bin:$PATH"))
		if paths := findPassword(t, env.Sh(archiveCommand)); len(paths) < len(metadataFiles) {
			t.Fatalf("control failed: on the host the password is only in %q", paths)
		}
		if paths := findPassword(t, env.RunInSandbox(archiveCommand).AssertExitCode(0).Stdout); len(paths) > 0 {
			t.Errorf("files with the password in the sandbox: %q", paths)
		}
		env.RunInSandbox("cat node_modules/dep/package.json").AssertExitCode(0).AssertContains("https://registry.test/dep")
		env.RunInSandbox("cat ~/.nuget/packages/dep/1.0/.nupkg.metadata").AssertExitCode(0).
			AssertContains("https://registry.test/dep")
	})
}

// One overlay cannot span a mount point, so the engine shows such a cache entry by entry.
func TestPromise2CacheWithAMountPointBelowItShowsNoPassword(t *testing.T) {
	t.Parallel()
	testkit.RequireRoot(t)
	env := testkit.New(t)
	env.Write(env.Home+"/.m2/repository/top.lastUpdated", secretURL+"/top")
	output := env.Sh(`cd ~/.m2/repository; mkdir mounted
		unshare --mount sh -ec 'mount -t tmpfs -o mode=755 tmpfs mounted
			echo ` + secretURL + `/mounted > mounted/dep.lastUpdated
			cd ` + env.Repo + `; cordon run -- grep -rh registry.test ~/.m2 > ../found; sort ../found'`)
	if expected := "https://registry.test/dep/mounted\nhttps://registry.test/dep/top"; output != expected {
		t.Errorf("the sandbox shows %q, expected %q", output, expected)
	}
}
