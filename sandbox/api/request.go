package api

import (
	"io"
	"time"

	"github.com/cordon/cordon/policy"
)

// Request describes one run. Its fields follow the flags of `cordon run`, and
// the zero value of each is that flag's default.
type Request struct {
	// Command is the program and its arguments. With Agent, it holds extra
	// arguments for the agent.
	Command []string      `json:"command,omitempty"`
	Agent   *AgentRequest `json:"agent,omitempty"`

	Name string `json:"name,omitempty"`
	// From lists runs, by number or name, whose changes this one starts on.
	From []string `json:"from,omitempty"`
	// Rebase reapplies those changes on the current tree, and leaves conflicts as markers.
	Rebase bool `json:"carry,omitempty"`

	Engine       string       `json:"engine,omitempty"` // empty is "auto"
	Image        string       `json:"image,omitempty"`  // empty is the engine's default
	EngineConfig EngineConfig `json:"engine_config,omitzero"`
	// Toolchains are additional host directories for the host image.
	Toolchains []string `json:"toolchains,omitempty"`
	Setup      *Setup   `json:"setup,omitempty"`

	Timeout time.Duration `json:"timeout,omitempty"` // spans all attempts
	Limits  policy.Limits `json:"limits,omitzero"`

	Env       []string `json:"env,omitempty"`     // NAME or NAME=VALUE
	Mounts    []string `json:"mounts,omitempty"`  // host paths, shown read-only
	Allow     []string `json:"allow,omitempty"`   // HOST[:PORT], *.HOST, a CIDR or preset:NAME
	Secrets   []string `json:"secrets,omitempty"` // NAME@HOST
	HostPorts []uint16 `json:"host_ports,omitempty"`
	Publish   []Port   `json:"publish,omitempty"`
	Include   []string `json:"include,omitempty"` // git-ignored paths to bring in
	Export    []string `json:"export,omitempty"`  // git-ignored paths to bring back
	Hooks     []Hook   `json:"hooks,omitempty"`

	// PolicyFile is one more policy layer, which needs no trust.
	PolicyFile string `json:"policy_file,omitempty"`
	// Tighten is a policy, as YAML, that may only add restrictions.
	Tighten string `json:"tighten,omitempty"`
	// Trust accepts the repo's own policy and settings for this run.
	Trust bool `json:"trust,omitempty"`
	// Provenance says which values came from the repo's files. Leave it as Cordon sets it.
	Provenance *Provenance `json:"provenance,omitempty"`

	Verify         []string `json:"verify,omitempty"`   // shell commands that must pass
	Requires       []string `json:"requires,omitempty"` // paths that must exist at the start
	Produces       []string `json:"produces,omitempty"` // paths that must exist afterwards
	MaxRetries     int      `json:"max_retries,omitempty"`
	RequireChanges bool     `json:"require_changes,omitempty"`
	Apply          bool     `json:"apply,omitempty"`
	ResultDir      string   `json:"result_dir,omitempty"`

	// Key is an opaque value by which the caller can recognize the run later.
	Key string `json:"key,omitempty"`
	// AskTimeout is how long a question about a host waits for an answer. The default is five minutes.
	AskTimeout time.Duration `json:"ask_timeout,omitempty"`
	// PromptPatterns are regular expressions, beside the built-in ones, for a prompt that waits on a terminal.
	PromptPatterns []string `json:"prompt_patterns,omitempty"`
	// OnInputRequired, if set, is called when the run starts to need input.
	OnInputRequired func(id int, question string) `json:"-"`

	// Stdin, Stdout and Stderr are the workload's. Nil reads nothing, or
	// keeps the output in the run's log alone. When Stdin and Stdout are a
	// terminal, the workload gets one too.
	Stdin  io.Reader `json:"-"`
	Stdout io.Writer `json:"-"`
	Stderr io.Writer `json:"-"`
	// Terminal gives the workload a terminal although the caller has none, for
	// someone to attach to later.
	Terminal bool `json:"terminal,omitempty"`

	// Started, if set, is called with the run's number once its sandbox is up.
	Started func(id int) `json:"-"`
	// ForceKill ends the workload's grace period when it is closed, after the
	// run's context has been cancelled.
	ForceKill <-chan struct{} `json:"-"`
}

// AgentRequest asks for a coding agent in place of a plain command.
type AgentRequest struct {
	Name string `json:"name"`
	// Prompt is the task. Without one the agent is interactive.
	Prompt    string `json:"prompt,omitempty"`
	Model     string `json:"model,omitempty"`
	MaxTokens int64  `json:"max_tokens,omitempty"`
	// RequireModel refuses the run if the agent cannot apply Model. Without it the run gets a warning, which suits a
	// default that is meant for every agent.
	RequireModel bool `json:"-"`
	// UseAPIKey bills the API key even where there is a subscription.
	UseAPIKey bool `json:"use_api_key,omitempty"`
	// Passthrough passes Request.Command to the agent as its whole command line
	// and leaves its input and output as they are, as a shim does.
	Passthrough bool `json:"verbatim,omitempty"`
	// Resume is the number of a run whose conversation this one continues.
	Resume int `json:"resume,omitempty"`
}

// Setup is a command that prepares the sandbox, with rights of its own.
type Setup struct {
	Command string   `json:"command"`
	Allow   []string `json:"allow,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	// KeyFiles add to the lock files whose content decides when it runs again.
	KeyFiles []string `json:"key_files,omitempty"`
}

// Port opens a port of the sandbox on the host's loopback.
type Port struct {
	Host          uint16 `json:"host"` // 0 picks a free one
	ContainerPort uint16 `json:"inner"`
}

// Hook is a command that runs on the host when an agent reaches an event.
type Hook struct {
	ID      string        `json:"id,omitempty"`
	Event   string        `json:"event"`
	Matcher string        `json:"matcher,omitempty"`
	Command string        `json:"command"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// EngineConfig holds the settings that only some engines read.
type EngineConfig struct {
	// Runtime is Docker's OCI runtime, such as runsc.
	Runtime string     `json:"runtime,omitempty"`
	Kube    KubeConfig `json:"kube,omitzero"`
	// CacheDir is where engines cache data between runs. The client sets it.
	CacheDir string `json:"-"`
}

// KubeConfig says where and how the Kubernetes engine starts pods.
type KubeConfig struct {
	Context      string            `json:"context,omitempty"`
	Namespace    string            `json:"namespace,omitempty"`
	RuntimeClass string            `json:"runtime_class,omitempty"`
	NodeSelector map[string]string `json:"node_selector,omitempty"`
	PullSecrets  []string          `json:"pull_secrets,omitempty"`
	// Grace is how long a pod that has lost its client keeps its work.
	Grace time.Duration `json:"grace,omitempty"`
}

// MergeOptions correspond to the flags of `cordon merge`.
type MergeOptions struct {
	Squash       bool
	Only         []string // paths from the top of the workspace
	Branch       string
	AllowFlagged bool
	// Message is that of the commit which Branch makes of uncommitted changes.
	Message string
	// Verify are shell commands that must pass in a sandbox on the combined
	// result. Output gets what they print, and Trust is as in Request.
	Verify []string
	Output io.Writer
	Trust  bool
}
