package sandbox_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// project returns a client for a new directory that holds one file.
func project() (client *sandbox.Client, remove func()) {
	dir, err := os.MkdirTemp("", "cordon-example-")
	check(err)
	check(os.Mkdir(filepath.Join(dir, "project"), 0o755))
	check(os.WriteFile(filepath.Join(dir, "project/greeting"), []byte("hello\n"), 0o644))
	client, err = sandbox.Open(sandbox.Options{Dir: filepath.Join(dir, "project"), StateDir: filepath.Join(dir, "state")})
	check(err)
	return client, func() { check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Run a command, look at what it changed, and merge that.
func Example() {
	client, remove := project()
	defer remove()
	ctx := context.Background()

	result, err := client.Run(
		ctx,
		api.Request{Command: []string{"sh", "-c", "echo goodbye > greeting"}, Timeout: time.Minute},
	)
	check(err)
	fmt.Println(result.Changes[0].Kind, result.Changes[0].Path)

	_, err = client.Merge(ctx, fmt.Sprint(result.ID), api.MergeOptions{})
	check(err)
	greeting, _ := os.ReadFile(filepath.Join(client.Root(), "greeting"))
	fmt.Print(string(greeting))
	// Output:
	// modified greeting
	// goodbye
}

// Cancelling the context stops the workload. The result is still there.
func ExampleClient_Run_cancel() {
	client, remove := project()
	defer remove()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	result, err := client.Run(ctx, api.Request{Command: []string{"sleep", "600"}, Started: func(int) { cancel() }})
	fmt.Println(result.State, api.ExitCode(err))
	// Output: interrupted 143
}
