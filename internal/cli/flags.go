package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/sandbox/api"
)

// runFlags holds the flags of the commands that start a sandbox.
type runFlags struct {
	// request receives the flags that are fields of api.Request. Its Agent stays nil.
	request    api.Request
	agent      api.AgentRequest
	promptFile string
	dryRun     bool
	detach     bool
	// rawExitCode is set by `--exit-code raw`.
	rawExitCode bool
}

// addSandboxFlags adds the flags that configure a sandbox, independently of its workload.
func (f *runFlags) addSandboxFlags(cmd *cobra.Command) {
	flags, request := cmd.Flags(), &f.request
	flags.SortFlags = false
	flags.StringVar(&request.Engine, "engine", "",
		"isolation `ENGINE`: auto, native, docker or kube (default: the engine setting, or auto)")
	flags.StringVar(&request.Image, "image", "",
		"root file system `IMAGE`: host, a registry reference, an archive, a Dockerfile or a devcontainer.json")
	flags.Func("timeout", "stop after `DURATION` over all attempts, such as 90 or 5m; 0 disables the timeout",
		storeValue(&request.Timeout, quantity.ParseDuration))
	flags.StringArrayVar(&request.Allow, "allow", nil,
		"allow connections to `HOST[:PORT]`, *.HOST, a CIDR range or preset:NAME (repeatable)")
	flags.StringArrayVar(&request.Secrets, "secret", nil,
		"`NAME@HOST` inserts variable NAME into requests to HOST; the sandbox sees a placeholder (repeatable)")
	flags.StringArrayVarP(&request.Env, "env", "e", nil,
		"`NAME[=VALUE]` sets an environment variable, by default to its value on the host (repeatable)")
	flags.StringArrayVar(&request.Mounts, "mount", nil, "mount the host `PATH` read-only (repeatable)")
	flags.Func("host-port", "allow connections to `PORT` on the host's loopback interface (repeatable)",
		appendValue(&request.HostPorts, parsePort))
	flags.Func("publish",
		"publish a port on the host's loopback interface: `[HOST_PORT:]PORT`; 0 selects a free host port (repeatable)",
		appendValue(&request.Publish, parsePublishedPort))
	flags.Func("memory", "limit memory to `SIZE`, such as 2G",
		storeValue(&request.Limits.Memory, requirePositive(quantity.ParseSizeLimit)))
	flags.Func("cpus", "limit CPU usage to `N` cores, such as 1.5",
		storeValue(&request.Limits.CPUs, requirePositive(parseFloat)))
	flags.Func("pids", "limit the number of processes and threads to `N`",
		storeValue(&request.Limits.Pids, requirePositive(parseInteger)))
	flags.Func("disk", "limit the disk usage of written files to `SIZE`, such as 20G",
		storeValue(&request.Limits.Disk, requirePositive(quantity.ParseSizeLimit)))
	flags.StringVar(&request.PolicyFile, "policy", "", "add the rules in `FILE`, which is treated as trusted")
	flags.BoolVar(&request.Trust, "trust", false, "trust the repository's policy and settings for this command only")
	flags.StringVar(&request.ResultDir, "result-dir", "", "write result files to `DIR` (default: .cordon/results)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the resolved configuration without starting a sandbox")
	setFlagChoices(cmd, "engine", "auto", "native", "docker", "kube")
}

// addTaskFlags adds the flags that describe one task.
func (f *runFlags) addTaskFlags(cmd *cobra.Command) {
	flags, request := cmd.Flags(), &f.request
	flags.StringVar(&f.agent.Name, "agent", "",
		"run the coding agent `NAME`, such as claude, codex, opencode or gemini")
	flags.StringVar(&f.promptFile, "prompt-file", "", "read the agent's prompt from `FILE`; - is stdin")
	flags.StringVar(&f.agent.Model, "model", "", "select the agent's `MODEL`")
	flags.Func("max-tokens", "stop the agent after `N` tokens, and keep its changes",
		storeValue(&f.agent.MaxTokens, requirePositive(parseInteger)))
	flags.StringArrayVar(&request.Verify, "verify", nil,
		"require the shell `COMMAND` to succeed on the changed files (repeatable)")
	flags.IntVar(&request.MaxRetries, "max-retries", 0, "retry up to `N` times after a failure")
	flags.BoolVar(&request.RequireChanges, "require-changes", false, "fail if the run changes nothing")
	flags.BoolVar(&request.Apply, "apply", false, "merge the changes if the run succeeds")
	flags.StringVar(&request.Name, "name", "", "give the run a `NAME` that can be used instead of its number")
	flags.StringArrayVar(&request.From, "from", nil, "start with the changes of `RUN` applied (repeatable)")
	addExitCodeFlag(cmd, &f.rawExitCode)
}

// addSelectedFlags adds a subset of the sandbox and task flags.
func (f *runFlags) addSelectedFlags(cmd *cobra.Command, names ...string) {
	source := &cobra.Command{}
	f.addSandboxFlags(source)
	f.addTaskFlags(source)
	for _, name := range names {
		cmd.Flags().AddFlag(source.Flag(name))
	}
}

func (f *runFlags) addDetachFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.detach, "detach", "d", false, "run in the background, and print the run's number")
}

func addExitCodeFlag(cmd *cobra.Command, isRaw *bool) {
	cmd.Flags().Func("exit-code",
		"exit code `MODE`: table for Cordon's codes, or raw for a failed command's own code (default: table)",
		storeValue(isRaw, parseExitCodeMode))
	setFlagChoices(cmd, "exit-code", "table", "raw")
}

// listChangedFlags returns those of names that are on the command line, each with its leading dashes.
func listChangedFlags(cmd *cobra.Command, names ...string) []string {
	var changed []string
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			changed = append(changed, "--"+name)
		}
	}
	return changed
}
