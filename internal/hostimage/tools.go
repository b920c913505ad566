package hostimage

import "github.com/cordon/cordon/internal/hostimage/mask"

// tool lists the paths in a tool's directory that the host image exposes. The path "." is the whole directory, for
// one that contains only programs or only a cache.
type tool struct {
	// variable is the environment variable that overrides defaultDir.
	variable, defaultDir string
	// programs are mounted read-only and caches copy-on-write. files are copied.
	programs, caches, files []string
	// isPrivate marks a directory in which the tool stores credentials, or to which it must be able to write.
	isPrivate bool
	// masks select the files in programs and caches that can contain credentials.
	masks rulesByDir
}

func listKnownTools() []tool {
	type names = []string
	whole := names{"."}
	shims := names{"bin", "libexec", "plugins", "shims", "versions"}
	pluginRules := []mask.Rule{hideGlob("*/.git")}
	return []tool{
		// Many languages
		{variable: "RUNNER_TOOL_CACHE", programs: whole},
		{
			variable: "ASDF_DATA_DIR", defaultDir: "~/.asdf", programs: names{"bin", "installs", "lib", "plugins", "shims"},
			masks: rulesByDir{"installs": getPrefixRules("*/*"), "plugins": pluginRules},
		},
		{
			variable: "MISE_DATA_DIR", defaultDir: "$XDG_DATA_HOME/mise", programs: names{"installs", "shims"},
			masks: rulesByDir{"installs": getPrefixRules("*/*")},
		},
		{variable: "HOMEBREW_PREFIX", programs: names{"bin", "Cellar", "include", "lib", "opt", "sbin", "share"}},
		{variable: "CONDA_PREFIX", programs: names{"bin", "include", "lib", "libexec", "share", "ssl"}},
		{defaultDir: "/nix", programs: names{"store"}},

		// Go
		{variable: "GOROOT", programs: whole},
		{variable: "GOPATH", defaultDir: "~/go", caches: names{"bin"}},
		{variable: "GOBIN", caches: whole},
		{variable: "GOMODCACHE", defaultDir: "$GOPATH/pkg/mod", caches: whole, masks: rulesByDir{".": getGoModuleRules()}},
		{variable: "GOCACHE", defaultDir: "$XDG_CACHE_HOME/go-build", caches: whole},

		// Rust
		{
			variable: "RUSTUP_HOME", defaultDir: "~/.rustup", programs: names{"toolchains"}, files: names{"settings.toml"},
			isPrivate: true,
		},
		{
			variable: "CARGO_HOME", defaultDir: "~/.cargo", programs: names{"bin"}, caches: names{"git", "registry"},
			isPrivate: true, masks: getCargoRules(),
		},

		// JavaScript
		{
			variable: "NVM_DIR", defaultDir: "~/.nvm", programs: names{"versions"},
			masks: rulesByDir{"versions": getPrefixRules("*/*")},
		},
		{
			variable: "FNM_DIR", defaultDir: "$XDG_DATA_HOME/fnm", programs: names{"node-versions"},
			masks: rulesByDir{"node-versions": getPrefixRules("*/installation")},
		},
		{
			variable: "VOLTA_HOME", defaultDir: "~/.volta", programs: names{"bin", "tools"},
			masks: rulesByDir{"tools": getPrefixRules("image/node/*")},
		},
		{
			variable: "BUN_INSTALL", defaultDir: "~/.bun", programs: names{"bin"}, caches: names{"install/cache"},
			masks: rulesByDir{"install/cache": {hideGlob(".tmp"), redactGlob("{*.npm,*.git/config,*.git/FETCH_HEAD}")}},
		},
		{variable: "DENO_INSTALL", defaultDir: "~/.deno", programs: names{"bin"}},
		{
			variable: "npm_config_cache", defaultDir: "~/.npm", caches: names{"_cacache"}, isPrivate: true,
			// The index is keyed by URL. A lock file finds a package in content-v2 by its hash.
			masks: rulesByDir{"_cacache": {hideGlob("{index-v*,tmp}")}},
		},
		{
			variable: "YARN_CACHE_FOLDER", defaultDir: "$XDG_CACHE_HOME/yarn", caches: whole,
			masks: rulesByDir{".": getYarnRules()},
		},
		// When root runs Yarn, its cache and global packages are in /usr.
		{defaultDir: "/usr/local/share/.cache/yarn", caches: whole, masks: rulesByDir{".": getYarnRules()}},
		{
			defaultDir: "/usr/local/share/.config/yarn/global",
			masks:      rulesByDir{".": {redactGlob("{package.json,yarn.lock,node_modules/.yarn-integrity}")}},
		},
		{
			variable: "COREPACK_HOME", defaultDir: "$XDG_CACHE_HOME/node/corepack", caches: whole,
			masks: rulesByDir{".": {redactGlob("v*/*/*/.corepack")}},
		},
		{
			variable: "PNPM_HOME", defaultDir: "$XDG_DATA_HOME/pnpm", caches: names{"store"},
			masks: rulesByDir{"store": getPnpmRules()},
		},
		{variable: "PLAYWRIGHT_BROWSERS_PATH", defaultDir: "$XDG_CACHE_HOME/ms-playwright", programs: whole},

		// Python
		{
			variable: "PYENV_ROOT", defaultDir: "~/.pyenv", programs: shims, files: names{"version"},
			masks: rulesByDir{"versions": getPrefixRules("*"), "plugins": pluginRules},
		},
		{
			variable: "VIRTUAL_ENV", programs: names{"bin", "lib", "lib64"}, files: names{"pyvenv.cfg"},
			masks: rulesByDir{"bin": {redactGlob("activate*")}, "lib": {getDirectURLRule("*", 1)}},
		},
		{variable: "UV_PYTHON_INSTALL_DIR", defaultDir: "$XDG_DATA_HOME/uv/python", programs: whole},
		{
			variable: "UV_TOOL_DIR", defaultDir: "$XDG_DATA_HOME/uv/tools", programs: whole,
			masks: rulesByDir{".": getToolVenvRules("uv-receipt.toml")},
		},
		{
			variable: "PIPX_HOME", defaultDir: "$XDG_DATA_HOME/pipx", programs: names{"shared", "venvs"},
			masks: rulesByDir{"venvs": getToolVenvRules("pipx_metadata.json")},
		},
		{variable: "UV_CACHE_DIR", defaultDir: "$XDG_CACHE_HOME/uv", caches: whole, masks: rulesByDir{".": getUvRules()}},
		{
			variable: "PIP_CACHE_DIR", defaultDir: "$XDG_CACHE_HOME/pip", caches: whole,
			masks: rulesByDir{".": {hideGlob("http*"), redactGlob("wheels/**/origin.json")}},
		},

		// Java
		{
			variable: "SDKMAN_DIR", defaultDir: "~/.sdkman", programs: names{"candidates"},
			masks: rulesByDir{"candidates": {hideGlob("{gradle/*/gradle.properties,maven/*/conf/settings.xml}")}},
		},
		{variable: "JAVA_HOME", programs: whole},
		{
			defaultDir: "~/.m2", caches: names{"repository", "wrapper"}, isPrivate: true,
			masks: rulesByDir{"repository": getMavenRules()},
		},
		{
			variable: "GRADLE_USER_HOME", defaultDir: "~/.gradle", caches: names{"caches/modules-2", "jdks", "wrapper"},
			isPrivate: true, masks: rulesByDir{"caches/modules-2": {redactGlob("metadata-*/*.bin")}},
		},

		// Others
		{
			variable: "RBENV_ROOT", defaultDir: "~/.rbenv", programs: shims, files: names{"version"},
			masks: rulesByDir{"plugins": pluginRules},
		},
		{variable: "DOTNET_ROOT", programs: names{"host", "packs", "sdk", "shared"}},
		{
			variable: "NUGET_PACKAGES", defaultDir: "~/.nuget/packages", caches: whole,
			masks: rulesByDir{".": {{Glob: "*/*/.nupkg.metadata", WatchDepth: 1}}},
		},
	}
}
