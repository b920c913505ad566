package docker

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/engine/engineutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// Probe implements engine.Engine.
func (e *dockerEngine) Probe(ctx context.Context, config api.EngineConfig) []api.CheckResult {
	cache, info, err := e.openCache(ctx, config)
	if err != nil {
		return []api.CheckResult{api.NewCheckResult("daemon", "", api.CheckFailed, err)}
	}
	daemonDetail := cache.daemon.endpoint.Host + ", API " + cache.daemon.client.ClientVersion() + ", " + info.Platform
	filesDetail := "the daemon sees this machine's files, so the host image and --mount work"
	if !info.SharesHostFS {
		filesDetail = "the daemon does not see this machine's files as you do, so runs use an image and --mount is refused"
	}
	results := []api.CheckResult{
		{Subject: "daemon", Status: api.CheckPassed, Detail: daemonDetail},
		{Subject: "files", Status: api.CheckPassed, Detail: filesDetail},
		api.NewCheckResult("sandbox", "one started, with an overlay and with loopback only", api.CheckFailed,
			e.probeSandbox(ctx, config)),
	}
	if len(info.UnenforcedLimits) > 0 {
		results = append(results, api.CheckResult{
			Subject: "limits", Status: api.CheckWarning,
			Detail: "the daemon cannot enforce these limits: " + strings.Join(info.UnenforcedLimits, ", "),
			Fix:    "Give it cgroup v2, with those controllers delegated.",
		})
	}
	return results
}

// probeSandbox starts, configures and removes a sandbox without running a workload.
func (e *dockerEngine) probeSandbox(ctx context.Context, config api.EngineConfig) error {
	const userID = 1000
	id := "cordon-" + strings.ToLower(rand.Text()[:16])
	entryDir := getEntryDir(config.CacheDir)
	emptyDir := filepath.Join(entryDir, "empty")
	if err := os.MkdirAll(emptyDir, 0o755); err != nil {
		return fmt.Errorf("create the probe's lower directory: %w", err)
	}
	plan := &engine.Plan{
		Sandbox:   engine.SandboxRef{ID: id, Dir: filepath.Join(entryDir, id)},
		Image:     &engine.Image{Ref: api.HostImage},
		Config:    config,
		DiskLimit: 1 << 20,
		Work:      engine.OverlayMount{Path: "/work", LowerDirs: []engine.LowerDir{{Dir: emptyDir}}},
		Home:      engine.OverlayMount{Path: "/home"},
		Spec: &specs.Spec{
			Process: &specs.Process{User: specs.User{UID: userID, GID: userID}},
			Linux:   &specs.Linux{Resources: &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(100))}}},
		},
	}
	defer func() { _ = e.Remove(context.WithoutCancel(ctx), plan.Sandbox) }()
	started, err := e.Start(ctx, plan)
	if err != nil {
		return err
	}
	guest := wire.Connect(started.Stream(), wire.Host{})
	defer guest.Close()
	if err := guest.Init(ctx, engineutil.NewInitConfig(plan)); err != nil {
		return err
	}
	return guest.Configure(ctx, wire.Config{UID: userID, GID: userID, WorkDir: plan.Work.Path})
}
