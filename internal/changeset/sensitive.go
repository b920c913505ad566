package changeset

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
)

const (
	hookReason = "git runs it as a hook"
	linkReason = "it may replace a directory whose files are executed automatically"
)

// sensitiveNamesByReason lists, in lower case, the files and directories that are sensitive at any depth.
var sensitiveNamesByReason = map[string]string{
	hookReason: `.githooks .git-hooks .husky .huskyrc .huskyrc.json .huskyrc.js .hooks .lefthook .lefthook-local
		lefthook.yml lefthook.yaml lefthook.toml lefthook.json .lefthook.yml .lefthook.yaml lefthook-local.yml
		.lefthook-local.yml .pre-commit-config.yaml .pre-commit-config.yml .overcommit.yml .simple-git-hooks.json`,
	"a shell runs it on entering the directory": `.envrc .envrc.local .autoenv .autoenv.zsh .rvmrc
		mise.toml .mise.toml mise.local.toml .mise.local.toml .mise .config/mise .config/mise.toml`,
	"an editor runs it": `.vscode .idea .run .zed .devcontainer .devcontainer.json .gitpod.yml
		.exrc .nvim.lua .nvimrc .lvimrc .lazy.lua .dir-locals.el`,
	"CI runs it": `.github/workflows .github/actions .gitlab-ci.yml .gitlab/ci .gitea/workflows .forgejo/workflows
		.circleci .buildkite .woodpecker .woodpecker.yml .drone.yml .travis.yml .cirrus.yml .tekton .teamcity
		.semaphore .ci jenkinsfile azure-pipelines.yml .azure-pipelines bitbucket-pipelines.yml appveyor.yml
		.appveyor.yml cloudbuild.yaml buildspec.yml`,
	"it sets what an agent runs": `.claude .claude_settings.json .mcp.json .codex .gemini .opencode opencode.json
		opencode.jsonc .cursor .windsurf .github/hooks .aider.conf.yml .spettro/hooks.json spettro.agents.toml
		.autospec/config.yml`,
	"it contains Cordon's settings": ".cordon",
}

// SensitivePathMatcher identifies the files that are executed automatically on the host or in CI.
type SensitivePathMatcher struct {
	root string
	// reasonByName matches at any depth, and reasonByPath relative to root.
	// Their keys are case-folded, and also match everything below them.
	reasonByName, reasonByPath map[string]string
	// parentDirs has the ancestors of the keys of reasonByPath, which a symlink could replace.
	parentDirs map[string]bool
}

// LoadSensitivePathMatcher returns a matcher for the well-known names, the targets of their symlinks, and the files
// that the git configuration of the work tree at root refers to.
func LoadSensitivePathMatcher(ctx context.Context, root string) (*SensitivePathMatcher, error) {
	root = resolveSymlink(root) // a work tree that has been removed gets only the fixed names
	m := &SensitivePathMatcher{
		root: root, reasonByName: map[string]string{}, reasonByPath: map[string]string{}, parentDirs: map[string]bool{},
	}
	for reason, names := range sensitiveNamesByReason {
		for name := range strings.FieldsSeq(names) {
			m.reasonByName[name] = reason
			if _, err := os.Lstat(filepath.Join(root, name)); err == nil {
				m.addWithSymlinkTargets(filepath.Join(root, name), reason)
			} else if parent := filepath.Dir(name); parent != "." {
				m.addPath(filepath.Join(resolveSymlink(filepath.Join(root, parent)), filepath.Base(name)), reason)
			}
		}
	}
	if !IsGitWorkTree(root) {
		return m, nil
	}
	m.addWithSymlinkTargets(filepath.Join(root, ".git", "hooks"), hookReason)
	return m, m.addGitConfigPaths(ctx)
}

func (m *SensitivePathMatcher) addGitConfigPaths(ctx context.Context) error {
	const keyPattern = `^(core\.(hookspath|fsmonitor)|include(if\..*)?\.path|hook\..*\.command|` +
		`filter\..*|merge\..*\.driver|diff\..*\.(textconv|command))$`
	output, err := git.Repo{Dir: m.root}.Output(ctx, nil, "config", "-z", "--get-regexp", keyPattern)
	for _, setting := range git.SplitNUL(output) {
		key, value, _ := strings.Cut(setting, "\n")
		switch {
		case key == "core.hookspath":
			m.addWithSymlinkTargets(m.makeAbsolute(".", value), hookReason)
		case strings.HasPrefix(key, "include"):
			m.addWithSymlinkTargets(m.makeAbsolute(".git", value), "git reads its settings from it")
		default:
			for word := range strings.FieldsSeq(value) {
				program := m.makeAbsolute(".", strings.Trim(word, `"'`))
				if info, err := os.Stat(program); err == nil && !info.IsDir() {
					m.addWithSymlinkTargets(program, "git runs it, by the setting "+key)
				}
			}
		}
	}
	return err
}

// makeAbsolute expands path, a git configuration value. A relative path starts at baseDir within the work tree.
func (m *SensitivePathMatcher) makeAbsolute(baseDir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.root, baseDir, path)
}

// addWithSymlinkTargets adds path, its target, and the targets of the symlinks directly inside it.
func (m *SensitivePathMatcher) addWithSymlinkTargets(path, reason string) {
	m.addPath(path, reason)
	path = resolveSymlink(path)
	m.addPath(path, reason)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			m.addPath(resolveSymlink(filepath.Join(path, entry.Name())), reason)
		}
	}
}

// resolveSymlink returns the target of path. It also resolves a dangling symlink, whose target a run could create.
func resolveSymlink(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(path), target)
}

func (m *SensitivePathMatcher) addPath(path, reason string) {
	name, err := filepath.Rel(m.root, path)
	if err != nil || !filepath.IsLocal(name) {
		return
	}
	name = textutil.FoldPath(name)
	m.reasonByPath[name] = reason
	for name = filepath.Dir(name); name != "."; name = filepath.Dir(name) {
		m.parentDirs[name] = true
	}
}

// GetReason returns why path is sensitive, or "" if it is not.
func (m *SensitivePathMatcher) GetReason(path Path) string {
	if path == "" {
		return ""
	}
	name := textutil.FoldPath(string(path))
	for prefix := name; prefix != "." && prefix != "/"; prefix = filepath.Dir(prefix) {
		base := filepath.Base(prefix)
		parentAndBase := filepath.Join(filepath.Base(filepath.Dir(prefix)), base)
		if reason := cmp.Or(m.reasonByName[base], m.reasonByName[parentAndBase], m.reasonByPath[prefix]); reason != "" {
			return reason
		}
	}
	switch {
	case m.parentDirs[name]:
		return linkReason
	case strings.HasSuffix(name, ".code-workspace"):
		return m.reasonByName[".vscode"]
	case filepath.Base(string(path)) == "HEAD":
		return "it can make its directory a git repository, whose configuration git would apply"
	case !strings.Contains(name, "/"):
		return m.reasonByPath["."]
	}
	return ""
}
