package api

// Provenance records which values of a Request a repository's files supplied.
// Trust in those files was checked for one command only, so a run that starts
// from a stored request checks it again. Cordon maintains this value.
type Provenance struct {
	// Repository holds the values from .cordon/config.yml that required trust.
	Repository PrivilegedSettings `json:"repository,omitzero"`
	// PolicyFileDigest is the SHA-256 of Request.PolicyFile's content.
	PolicyFileDigest string `json:"policy_file_digest,omitempty"`
	// Unknown marks a record that was stored without provenance. Repository
	// then holds every value that a repository could have supplied.
	Unknown bool `json:"unknown,omitempty"`
	// TrustedOnce is the Request.Trust of a record whose provenance is Unknown.
	TrustedOnce bool `json:"trusted_once,omitempty"`
	// Stored is true for a request that was read from a run's record.
	Stored bool `json:"-"`
}

// PrivilegedSettings are the fields of a Request that act outside the task's sandbox policy.
type PrivilegedSettings struct {
	Hooks        []Hook       `json:"hooks,omitempty"`
	Toolchains   []string     `json:"toolchains,omitempty"`
	Setup        *Setup       `json:"setup,omitempty"`
	Image        string       `json:"image,omitempty"`
	Engine       string       `json:"engine,omitempty"`
	EngineConfig EngineConfig `json:"engine_config,omitzero"`
	ResultDir    string       `json:"result_dir,omitempty"`
}

// MarkStored records that r was read from a run's record.
func (r *Request) MarkStored() {
	if r.Provenance == nil {
		r.Provenance = &Provenance{Unknown: true, TrustedOnce: r.Trust, Repository: PrivilegedSettings{
			Hooks: r.Hooks, Toolchains: r.Toolchains, Setup: r.Setup, Image: r.Image, Engine: r.Engine,
			EngineConfig: r.EngineConfig, ResultDir: r.ResultDir,
		}}
	}
	r.Provenance.Stored = true
}
