package agent

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// inputFilesDir, in the sandbox's home directory, contains copies of the files that arguments name.
	inputFilesDir     = ".cordon-arguments"
	maxInputFileBytes = 8 << 20
	// minSecretLength is the length of the shortest secret that the gateway accepts.
	minSecretLength = 6
	// minWordLikeSecretLength keeps a dummy key such as "lmstudio" from matching ordinary text.
	minWordLikeSecretLength = 12
)

// userArguments are the user's arguments for the agent, with the files and programs that they refer to.
type userArguments struct {
	// args have a secret reference in place of each secret's value.
	args        []string
	secretNames []string
	// inputFiles are outside the work tree, and are copied into the sandbox.
	inputFiles []inputFile
	// outputFiles are outside the work tree, and are copied out of the sandbox. Their values are absolute paths.
	outputFiles []flagValue
	// includeGlobs and exportGlobs match input and output files in the work tree, which git may ignore.
	includeGlobs []string
	exportGlobs  []string
	// mcpServerPaths are the host's executables that the caller's MCP configuration starts.
	mcpServerPaths []string
}

type inputFile struct {
	flag    flagValue
	content string
}

// getPathInHome returns the path of the copy, relative to the sandbox's home directory.
func (f inputFile) getPathInHome() string {
	return fmt.Sprintf("%s/%d/%s", inputFilesDir, f.flag.index, filepath.Base(f.flag.value))
}

// flagValue is the value of a flag in an argument list.
type flagValue struct {
	index int
	// prefix is "--flag=" if the flag and the value are one argument.
	prefix string
	value  string
}

// findFlagValues returns the values of flags in args, up to "--". If isVariadic is set, a flag takes every argument
// up to the next flag.
func findFlagValues(args, flags []string, isVariadic bool) []flagValue {
	var values []flagValue
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		flag, value, hasEquals := strings.Cut(args[i], "=")
		if !slices.Contains(flags, flag) {
			continue
		}
		if hasEquals {
			values = append(values, flagValue{index: i, prefix: flag + "=", value: value})
			continue
		}
		for i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			i++
			values = append(values, flagValue{index: i, value: args[i]})
			if !isVariadic {
				break
			}
		}
	}
	return values
}

func (d *Definition) parseUserArguments(options Options) (*userArguments, error) {
	u := &userArguments{secretNames: slices.Clone(options.DeclaredSecrets)}
	for _, credential := range d.Credentials {
		u.secretNames = append(u.secretNames, credential.Variable)
	}
	for _, arg := range options.Args {
		u.args = append(u.args, u.redactSecrets(arg))
	}
	for _, flag := range findFlagValues(u.args, d.Shim.FileFlags, false) {
		if _, err := u.addInputFile(flag, options); err != nil {
			return nil, err
		}
	}
	for _, flag := range findFlagValues(u.args, d.Shim.OutputFlags, false) {
		u.addOutputFile(flag, options)
	}
	for _, flag := range findFlagValues(u.args, d.Shim.MCPConfigFlags, true) {
		config, err := u.addInputFile(flag, options)
		if err != nil {
			return nil, err
		}
		for _, command := range gjson.Get(config, "mcpServers.@values.#.command").Array() {
			if isExecutableOutsideWorkTree(command.String(), options.Root) {
				u.mcpServerPaths = append(u.mcpServerPaths, command.String())
			}
		}
	}
	return u, nil
}

// addInputFile makes the file that flag names available in the sandbox. It returns the file's content, or the value
// itself if that is inline JSON.
//
// For a file in the work tree it returns "". Such a file enters with the snapshot and is never read here, because
// an earlier run may have written it or replaced it with a symlink to a secret.
func (u *userArguments) addInputFile(flag flagValue, options Options) (content string, err error) {
	if strings.HasPrefix(strings.TrimSpace(flag.value), "{") {
		return flag.value, nil
	}
	hostPath := makeAbsolute(flag.value, options.Dir)
	if _, err := os.Lstat(hostPath); err != nil {
		return "", nil // the agent reports the missing file
	}
	if relative, ok := relativizeToWorkTree(hostPath, options.Root); ok {
		u.includeGlobs = append(u.includeGlobs, policy.NewLiteralPattern(relative, policy.Source{}).Glob)
		return "", nil
	}
	content, err = readInputFile(hostPath)
	if err != nil {
		return "", api.NewInvalidArgumentError(fmt.Sprintf("cannot pass %q to the agent: %v", hostPath, err),
			"Name a readable file of at most 8 MiB.")
	}
	u.inputFiles = append(u.inputFiles, inputFile{flag: flag, content: u.redactSecrets(content)})
	return content, nil
}

func (u *userArguments) addOutputFile(flag flagValue, options Options) {
	flag.value = makeAbsolute(flag.value, options.Dir)
	if relative, ok := relativizeToWorkTree(flag.value, options.Root); ok {
		u.exportGlobs = append(u.exportGlobs, policy.NewLiteralPattern(relative, policy.Source{}).Glob)
		return
	}
	u.outputFiles = append(u.outputFiles, flag)
}

func makeAbsolute(name, workingDir string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(workingDir, name)
}

// relativizeToWorkTree reports whether a parent directory of hostPath resolves to root, and returns the path below
// that directory. Unlike fsutil.RelativeWithin it follows symlinks that lead to root.
func relativizeToWorkTree(hostPath, root string) (relative string, ok bool) {
	hostPath = filepath.Clean(hostPath)
	for dir := filepath.Dir(hostPath); dir != "/"; dir = filepath.Dir(dir) {
		resolved, err := filepath.EvalSymlinks(dir)
		if err == nil && resolved == root {
			return hostPath[len(dir)+1:], true
		}
	}
	return "", false
}

func readInputFile(hostPath string) (string, error) {
	file, err := os.OpenFile(hostPath, os.O_RDONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxInputFileBytes+1))
	if len(data) > maxInputFileBytes {
		return "", syscall.EFBIG
	}
	return string(data), err
}

func isExecutableOutsideWorkTree(command, root string) bool {
	if !filepath.IsAbs(command) {
		return false
	}
	if _, ok := relativizeToWorkTree(command, root); ok {
		return false
	}
	info, err := os.Stat(command)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// formatSecretReference returns the text that replaces a secret's value in stored arguments. It differs from
// ${NAME}, which a prompt may contain as ordinary text.
func formatSecretReference(name string) string { return "${cordon-secret:" + name + "}" }

// redactSecrets replaces the value of each secret in text with a reference.
func (u *userArguments) redactSecrets(text string) string {
	for _, name := range u.secretNames {
		value := strings.TrimSpace(os.Getenv(name))
		if len(value) >= minWordLikeSecretLength || len(value) >= minSecretLength && !textutil.IsWordLike(value) {
			text = strings.ReplaceAll(text, value, formatSecretReference(name))
		}
	}
	return text
}

// expandSecretReferences replaces each reference in text with the secret's placeholder from sandboxEnv.
func (u *userArguments) expandSecretReferences(text string, sandboxEnv environ.List) string {
	for _, name := range u.secretNames {
		text = strings.ReplaceAll(text, formatSecretReference(name), sandboxEnv.Get(name))
	}
	return text
}

// renderForSandbox returns the arguments with the sandbox's placeholders and paths.
func (u *userArguments) renderForSandbox(homeDir string, sandboxEnv environ.List) []string {
	args := make([]string, len(u.args))
	for i, arg := range u.args {
		args[i] = u.expandSecretReferences(arg, sandboxEnv)
	}
	for _, file := range u.inputFiles {
		args[file.flag.index] = file.flag.prefix + path.Join(homeDir, file.getPathInHome())
	}
	for _, flag := range u.outputFiles {
		args[flag.index] = flag.prefix + path.Join(homeDir, formatOutputFileName(flag))
	}
	return args
}

// UpdateRequest adds the files that the agent's arguments name to request. It also replaces secrets' values in
// request.Command with references, because the request is stored.
func (a *Agent) UpdateRequest(request *api.Request) {
	request.Command = a.userArgs.args
	request.Include = slices.Concat(request.Include, a.userArgs.includeGlobs)
	request.Export = slices.Concat(request.Export, a.userArgs.exportGlobs)
}

// MCPServerPaths returns the paths of the host's executables that the caller's MCP configuration starts.
func (a *Agent) MCPServerPaths() []string { return a.userArgs.mcpServerPaths }
