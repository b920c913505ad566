package runner

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// network is a gateway with the policy that it enforces.
type network struct {
	gateway *gateway.Gateway
	config  gateway.Config
	policy  *policy.Policy
	// secretFiles are the host files that no sandbox on this network may see.
	secretFiles []string
	// guest is that of the current sandbox, to which published ports lead.
	guest atomic.Pointer[wire.Client]
}

// newCredentialsConfig returns the configuration that looks up the secrets of rules, which is job's policy or its
// setup's.
func (c *Config) newCredentialsConfig(job *job, rules *policy.Policy) gateway.CredentialsConfig {
	config := gateway.CredentialsConfig{
		Policy:       rules,
		Environ:      os.Environ(),
		CacheDir:     c.Tree.GetCacheDir(),
		SandboxHome:  getSandboxUser(c.Tree.Root).home,
		SkipCommands: job.dryRun,
	}
	if job.agent != nil {
		config.ModelKeyName = job.agent.APIKeyVariable()
	}
	return config
}

func openNetwork(ctx context.Context, config gateway.Config, rules *policy.Policy, secretFiles []string) *network {
	return &network{gateway: gateway.New(ctx, config), config: config, policy: rules, secretFiles: secretFiles}
}

// denyApproval is gateway.Config.RequestApproval for a run that the user does not know by number.
func denyApproval(context.Context, string, uint16) bool { return false }

// publishPorts listens on the host for each of ports, and saves the numbers that were bound in run.
func (n *network) publishPorts(ports []api.Port, run *store.Run) error {
	if len(ports) == 0 {
		return nil
	}
	var published []api.Port
	for _, port := range ports {
		bound, err := n.gateway.Publish(port, n.dialGuest)
		if err != nil {
			return err
		}
		published = append(published, bound)
	}
	return run.Update(func(record *store.Record) { record.Result.Ports = published })
}

func (n *network) dialGuest(ctx context.Context, port uint16) (net.Conn, error) {
	guest := n.guest.Load()
	if guest == nil {
		return nil, wire.ErrClosed
	}
	return guest.Dial(ctx, port)
}

// auditDeniedCommand records that a guest has refused to execute args.
func (n *network) auditDeniedCommand(args []string) {
	event := api.Event{
		Kind:     api.KindCommand,
		Target:   textutil.FormatCommand(args),
		Decision: api.Denied,
		Fix:      "Remove that rule to allow it.",
	}
	if rule, denied := n.policy.FindCommandRule(args); denied {
		event.Rule = rule.Source.String()
	}
	n.gateway.RecordEvent(event)
}

// hideSecretFiles returns the files that the secrets of rules are read from, and adds those under root to
// rules.Files.Hide.
func hideSecretFiles(rules *policy.Policy, root string) []string {
	var files []string
	for _, declared := range rules.Secrets {
		if declared.From.File == "" {
			continue
		}
		file, err := filepath.EvalSymlinks(declared.From.ResolveFilePath(os.Getenv("HOME")))
		if err != nil {
			continue // looking the secret up reports it
		}
		files = append(files, file)
		if relative, inside := fsutil.RelativeWithin(file, root); inside {
			rules.Files.Hide = policy.NewPatterns(
				append(rules.Files.Hide.List(), policy.NewLiteralPattern(relative, declared.Source))...)
		}
	}
	return files
}
