//go:build linux

package credentials

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// toolCase installs packages on the host from URLs that contain the password. The project in the repository does
// not contain it: URLs that a manifest would record are installed in another project, or without saving them.
type toolCase struct {
	name, program string
	// install runs on the host.
	install string
	// offlineBuild runs in a sandbox without a network.
	offlineBuild string
}

const (
	createNodeProject = `publish_npm; echo node_modules > .gitignore; echo '{"name":"app"}' > package.json
		mkdir ../other; cp package.json ../other
		`
	requireNodeDependency = `node -e 'require("dep")'`
)

var toolCases = []toolCase{
	{
		name: "npm", program: "npm",
		install: createNodeProject + `export npm_config_audit=false npm_config_update_notifier=false
			npm install dep --registry "$AUTH_URL/npm/"
			npm install --no-save "$AUTH_URL/public/tardep-1.0.0.tgz" "git+$AUTH_URL/git/gitdep.git"`,
		offlineBuild: `node -e 'require("tardep"), require("gitdep")'; npm ci --offline; ` + requireNodeDependency,
	},
	{
		name: "pnpm", program: "pnpm",
		install: createNodeProject + `cd ../other
			pnpm add "$AUTH_URL/public/tardep-1.0.0.tgz" "git+$AUTH_URL/git/gitdep.git"
			cd ../repo; pnpm add dep --registry "$AUTH_URL/npm/" # indexed after the entries that are redacted`,
		offlineBuild: requireNodeDependency + `; rm -r node_modules
			pnpm install --offline --frozen-lockfile --trust-lockfile --store-dir ~/.local/share/pnpm/store
			` + requireNodeDependency,
	},
	{
		name: "yarn", program: "yarn",
		install: createNodeProject + `export YARN_REGISTRY="$AUTH_URL/npm/" YARN_DISABLE_SELF_UPDATE_CHECK=true
			yarn add dep
			cd ../other; yarn add "$AUTH_URL/public/tardep-1.0.0.tgz" "git+$AUTH_URL/git/gitdep.git"`,
		offlineBuild: `rm -r node_modules; yarn install --offline --frozen-lockfile; ` + requireNodeDependency,
	},
	{
		name: "go", program: "go",
		install: `publish_go; go mod init app; export GONOSUMDB='*' GOFLAGS=-modcacherw
			echo 'package app; import (_ "example.test/dep"; _ "example.test/public/gitdep")' > app.go
			SSL_CERT_FILE=$WWW/ca.pem GOPROXY=$TLS_AUTH_URL/go go get example.test/dep@v1.0.0
			GOINSECURE='*' HTTP_PROXY=$URL HTTPS_PROXY=$URL GOPROXY=direct go get example.test/public/gitdep@v1.0.0`,
		offlineBuild: `export GOPROXY=off; go build ./...; go list -m all`,
	},
	{
		name: "cargo", program: "cargo",
		install: `publish_cargo; cargo init --lib --name app; mkdir .cargo
			printf '[registries.local]\nindex = "sparse+%s/public/"\n' "$URL" > .cargo/config.toml
			echo 'dep = { version = "1", registry = "local" }' >> Cargo.toml; cargo fetch
			cargo new --lib ../other; cd ../other
			echo "gitdep = { git = \"$AUTH_URL/git/gitdep.git\" }" >> Cargo.toml
			CARGO_NET_GIT_FETCH_WITH_CLI=true cargo fetch
			sed -i 's/gitdep.git"/gitdep.git", tag = "v1.0.0"/' Cargo.toml; cargo fetch # with libgit2`,
		offlineBuild: `cargo check --offline`,
	},
	{
		name: "maven", program: "mvn",
		install: `publish_maven
			write_pom() {
				echo "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>
				<groupId>test</groupId><artifactId>dep</artifactId><version>$1</version></parent></project>" > pom.xml
			}
			echo "<settings><mirrors><mirror><id>central</id><mirrorOf>*</mirrorOf><url>$AUTH_URL/maven</url>
				</mirror></mirrors></settings>" > ../settings.xml
			for missing in 2.0.0 '[3,4)'; do
				write_pom "$missing"; if mvn -q -s ../settings.xml validate; then exit 1; fi
			done
			write_pom 1.0.0; mvn -q -s ../settings.xml validate`,
		offlineBuild: `mvn -q --offline validate`,
	},
	{
		name: "pip", program: "python3",
		install: `publish_python; echo .venv > .gitignore; python3 -m venv .venv
			.venv/bin/pip install --trusted-host 127.0.0.1 --index-url "$AUTH_URL/simple" dep \
				"$AUTH_URL/simple/urldep/urldep-1.0.0-py3-none-any.whl" \
				"gitdep @ git+$AUTH_URL/git/gitdep.git@$(git -C "$WWW/git/gitdep.git" rev-parse HEAD)"
			.venv/bin/pip config --site set global.index-url "$AUTH_URL/simple"
			git clone -q "$AUTH_URL/git/gitdep.git" .venv/src/editable # as pip install -e does`,
		offlineBuild: `.venv/bin/python -c 'import dep, urldep, gitdep'; .venv/bin/pip freeze`,
	},
	{
		name: "uv", program: "uv",
		install: `publish_python; export UV_PYTHON=/usr/bin/python3 UV_DEFAULT_INDEX="$AUTH_URL/simple"
			printf '[project]\nname = "app"\nversion = "1"\ndependencies = ["dep"]\n' > pyproject.toml; uv sync
			uv pip install -p .venv "$AUTH_URL/simple/urldep/urldep-1.0.0-py3-none-any.whl" "git+$AUTH_URL/git/gitdep.git"`,
		offlineBuild: `.venv/bin/python -c 'import urldep, gitdep'; rm -r .venv
			uv sync --offline --frozen --python /usr/bin/python3; .venv/bin/python -c 'import dep'`,
	},
}

func TestPromise2RegistryPasswordsStayOutsideAndOfflineBuildsWork(t *testing.T) {
	for _, tool := range toolCases {
		t.Run(tool.name, func(t *testing.T) {
			t.Parallel()
			env := testkit.New(t)
			requireTool(t, env, tool.program)
			// Maven ignores HOME, and so does Yarn for root.
			env.Variables = append(env.Variables, "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -Duser.home="+env.Home,
				"YARN_CACHE_FOLDER="+env.Home+"/.cache/yarn")
			stopRegistry := startRegistry(t, env)
			env.Sh(publishFunctions + tool.install)
			stopRegistry()

			hostPaths := findPassword(t, env.Sh(archiveCommand))
			if len(hostPaths) == 0 {
				t.Error("control failed: no file on the host contains the password")
			}
			t.Logf("files with the password on the host: %q", hostPaths)
			if paths := findPassword(t, env.RunInSandbox(archiveCommand).AssertExitCode(0).Stdout); len(paths) > 0 {
				t.Errorf("files with the password in the sandbox: %q", paths)
			}
			env.RunInSandbox(tool.offlineBuild).AssertExitCode(0)
		})
	}
}
