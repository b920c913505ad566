package secret

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// maxValueBytes limits the size of a secret.
	maxValueBytes   = 32 << 10
	commandTimeout  = 2 * time.Minute
	commandLifetime = 5 * time.Minute
)

// Source supplies a secret's value.
type Source struct {
	// Lookup returns the current value. Its errors must not contain the value.
	Lookup func(context.Context) (string, error)
	// Lifetime is how long a value is cached, unless a server rejects it. If it is zero,
	// Lookup runs for each request.
	Lifetime time.Duration
}

func newConstantLookup(value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return value, nil }
}

func newSource(declared policy.Secret, env environ.List) Source {
	var source Source
	read, fix := newConstantLookup(declared.From.Value), "Give it a value."
	switch from := declared.From; {
	case from.Env != "":
		read = newConstantLookup(env.Get(from.Env))
		fix = "Export " + from.Env + " in the shell that starts Cordon."
	case from.File != "":
		read = func(context.Context) (string, error) { return readFile(from.ResolveFilePath(env.Get("HOME"))) }
		fix = "Put the value in that file, or correct the path."
	case from.Command != "":
		read = func(ctx context.Context) (string, error) { return runCommand(ctx, from, env) }
		fix = "Run that command yourself: it must print the value and nothing else."
		source.Lifetime = commandLifetime
	}
	source.Lookup = func(ctx context.Context) (string, error) {
		value, err := read(ctx)
		value = strings.TrimSpace(yamlconf.DecodeText([]byte(value)))
		if err == nil && value == "" {
			err = errors.New("it is unset or empty")
		}
		if err != nil {
			cause := fmt.Sprintf("the secret %s (%s) has no value from %s: %v",
				declared.Name, declared.Source, declared.From, err)
			return "", api.NewMissingDependencyError(cause, fix)
		}
		return value, nil
	}
	return source
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var value limitedBuffer
	_, err = io.Copy(&value, file)
	return string(value), err
}

// runCommand returns the stdout of from.Command. It discards stderr, which may quote the value.
func runCommand(ctx context.Context, from policy.SecretOrigin, env environ.List) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var value limitedBuffer
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", from.Command)
	cmd.Dir = from.Dir
	cmd.Env = env
	cmd.Stdout = &value
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) { // a daemon that it started still holds stdout, as with gpg
		err = nil
	}
	return string(value), err
}

// limitedBuffer is an io.Writer that fails past maxValueBytes.
type limitedBuffer []byte

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxValueBytes {
		return 0, fmt.Errorf("it is longer than %d bytes", maxValueBytes)
	}
	*b = append(*b, p...)
	return len(p), nil
}
