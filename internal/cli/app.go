package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
	"github.com/cordon/cordon/sandbox/docker"
	"github.com/cordon/cordon/sandbox/kube"
)

// app holds the state that all commands share: the standard streams and the global flags.
type app struct {
	stdin, stderr *os.File
	stdout        *checkedOutput
	quiet, debug  bool
	// json is the value of --json, for the commands that have that flag.
	json bool
	// isNonInteractive disables confirmation prompts even on a terminal.
	isNonInteractive bool

	stderrMutex sync.Mutex // also guards progress
	progress    progressLine
}

// clientHandler is the body of a command that needs a client.
type clientHandler func(cmd *cobra.Command, client *sandbox.Client, args []string) error

// withClient returns a cobra.Command.RunE that calls handler with a client for the current work tree.
func (a *app) withClient(handler clientHandler) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.openClient()
		if err != nil {
			return err
		}
		return handler(cmd, client, args)
	}
}

// withAnyWorkTree is like withClient, but the first argument may also be TREE:RUN, as `cordon list --all` prints it.
// handler then receives the client of that work tree, and RUN without the prefix.
func (a *app) withAnyWorkTree(handler clientHandler) func(*cobra.Command, []string) error {
	return a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
		treeID, run, isQualified := strings.Cut(getArg(args, 0), ":")
		if !isQualified {
			return handler(cmd, client, args)
		}
		if run == "" {
			return api.NewInvalidArgumentError(fmt.Sprintf("%q names no run", args[0]),
				"`cordon list --all` shows each run as TREE:RUN.")
		}
		treeClient, err := client.OpenWorkTree(treeID)
		if err != nil {
			return err
		}
		return handler(cmd, treeClient, slices.Concat([]string{run}, args[1:]))
	})
}

// getTreePrefix returns the "TREE:" of the first argument of cmd, or "".
func getTreePrefix(cmd *cobra.Command) string {
	argument := cmd.Flags().Arg(0)
	return argument[:strings.Index(argument, ":")+1]
}

func (a *app) openClient() (*sandbox.Client, error) {
	options := sandbox.Options{
		Engines:  listOptionalEngines(),
		Notify:   a.printInfo,
		Progress: a.printProgress,
		ApplySettings: func(client *sandbox.Client, request *api.Request) error {
			return config.Apply(client, request)
		},
	}
	if a.isInteractive() {
		options.Confirm = a.askConfirmation
	}
	if a.debug {
		options.Log = a.newDebugLogger()
	}
	return sandbox.Open(options)
}

// listOptionalEngines returns the engines that the CLI offers in addition to the native one.
func listOptionalEngines() []api.Engine { return []api.Engine{docker.New(), kube.New()} }

func (a *app) newDebugLogger() *zerolog.Logger {
	startTime := time.Now()
	formatElapsedTime := func(any) string {
		return fmt.Sprintf("cordon: %7.2fms", time.Since(startTime).Seconds()*1000)
	}
	zerolog.TimeFieldFormat = time.RFC3339Nano
	return new(zerolog.New(zerolog.ConsoleWriter{Out: a.stderr, NoColor: true, FormatTimestamp: formatElapsedTime}))
}

func (a *app) addJSONFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print the output as JSON")
}

func (a *app) getStreams() sandbox.Streams {
	return sandbox.Streams{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
}

// openInput opens the file at path, or stdin if path is "-".
func (a *app) openInput(path string) (*os.File, error) {
	if path == "-" {
		return a.stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, api.NewInvalidArgumentError("cannot "+err.Error(), "Check the path.")
	}
	return file, nil
}

// readInput reads the file at path, or stdin if path is "-". It fails if there are more than maxSize bytes.
func (a *app) readInput(path string, maxSize int64) ([]byte, error) {
	input, err := a.openInput(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	data, err := io.ReadAll(io.LimitReader(input, maxSize+1))
	if err != nil {
		return nil, api.NewInvalidArgumentError("cannot "+err.Error(), "Specify a file, or - for stdin.")
	}
	if int64(len(data)) > maxSize {
		return nil, api.NewInvalidArgumentError(fmt.Sprintf("%s is larger than %s", path, quantity.FormatSize(maxSize)),
			"Check the path, or use a smaller file.")
	}
	return data, nil
}
