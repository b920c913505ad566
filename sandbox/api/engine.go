package api

// Engine is an opaque handle for a sandbox engine. Get one from docker.New or kube.New, and pass it in
// sandbox.Options. No other implementation is accepted.
type Engine interface {
	// Name returns the value of Request.Engine that selects the engine.
	Name() string
}

// HostImage is the value of Request.Image that selects the host's own system directories and toolchains.
const HostImage = "host"
