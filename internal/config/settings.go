// Package config loads Cordon's settings. In order of increasing precedence, they come from the defaults, the user's
// file, the repository's file and CORDON_<KEY> variables. Callers apply flags on top.
package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Settings are the effective settings. Each tagged field is one key; the untagged fields must come last.
type Settings struct {
	Timeout    time.Duration `yaml:"timeout"`
	MaxRetries int           `yaml:"max_retries"`
	Engine     Engine        `yaml:"engine"`
	Image      string        `yaml:"image"`
	Runtime    string        `yaml:"runtime"`
	Toolchains []string      `yaml:"toolchains"`
	Setup      Setup         `yaml:"setup"`
	Verify     []string      `yaml:"verify"`
	ResultDir  string        `yaml:"result_dir"`

	Agent           string `yaml:"agent"`
	Model           string `yaml:"model"`
	UseSubscription bool   `yaml:"use_subscription"`
	Hooks           []Hook `yaml:"hooks"`

	Notifications  bool          `yaml:"notifications"`
	AskTimeout     time.Duration `yaml:"ask_timeout"`
	PromptPatterns []Regexp      `yaml:"prompt_patterns"`
	Retention      time.Duration `yaml:"retention"`

	KubeContext      string            `yaml:"kube.context"`
	KubeNamespace    string            `yaml:"kube.namespace"`
	KubeRuntimeClass string            `yaml:"kube.runtime_class"`
	KubeNodeSelector map[string]string `yaml:"kube.node_selector"`
	KubePullSecrets  []string          `yaml:"kube.pull_secrets"`
	KubeGrace        time.Duration     `yaml:"kube.grace"`

	// sources contains the locations that set each key. A key with its default value has none.
	sources map[string][]policy.Source
	// repository contains the values that the repository's file supplied and that required trust.
	repository         api.PrivilegedSettings
	repositorySetsKube bool
}

func newDefaultSettings() *Settings {
	return &Settings{
		Engine: "auto", UseSubscription: true, Notifications: true,
		AskTimeout: 5 * time.Minute, Retention: 30 * 24 * time.Hour,
		sources: map[string][]policy.Source{},
	}
}

// FillRequest sets each zero field of request from s. flagKeys are the keys that flags have set, possibly to zero. If
// request has an Agent, Fill also applies the agent settings.
func (s *Settings) FillRequest(request *api.Request, flagKeys ...string) {
	if !slices.Contains(flagKeys, "timeout") {
		request.Timeout = cmp.Or(request.Timeout, s.Timeout)
	}
	if !slices.Contains(flagKeys, "max_retries") {
		request.MaxRetries = cmp.Or(request.MaxRetries, s.MaxRetries)
	}
	if !slices.Contains(flagKeys, "verify") && request.Verify == nil {
		request.Verify = s.Verify
	}
	request.Provenance = s.getProvenance(flagKeys)
	request.Engine = cmp.Or(request.Engine, string(s.Engine))
	request.EngineConfig = s.EngineConfig()
	request.Image = cmp.Or(request.Image, s.Image)
	request.ResultDir = cmp.Or(request.ResultDir, s.ResultDir)
	request.Toolchains = slices.Concat(s.Toolchains, request.Toolchains)
	request.Hooks = slices.Concat(listEnabledHooks(s.Hooks), request.Hooks)
	request.AskTimeout = cmp.Or(request.AskTimeout, s.AskTimeout)
	for _, pattern := range s.PromptPatterns {
		request.PromptPatterns = append(request.PromptPatterns, string(pattern))
	}
	if request.Setup == nil && s.Setup.Command != "" {
		request.Setup = new(api.Setup(s.Setup))
	}
	if request.Agent == nil {
		return
	}
	agentRequest := *request.Agent
	agentRequest.Name = cmp.Or(agentRequest.Name, s.Agent)
	agentRequest.UseAPIKey = agentRequest.UseAPIKey || !s.UseSubscription
	// A model name is valid only for the agent that it was configured with.
	if s.Agent == "" || strings.EqualFold(s.Agent, agentRequest.Name) {
		agentRequest.RequireModel = agentRequest.Model != ""
		agentRequest.Model = cmp.Or(agentRequest.Model, s.Model)
	}
	request.Agent = &agentRequest
}

// EngineConfig returns the settings that only some engines read.
func (s *Settings) EngineConfig() api.EngineConfig {
	return api.EngineConfig{Runtime: s.Runtime, Kube: api.KubeConfig{
		Context: s.KubeContext, Namespace: s.KubeNamespace, RuntimeClass: s.KubeRuntimeClass,
		NodeSelector: s.KubeNodeSelector, PullSecrets: s.KubePullSecrets, Grace: s.KubeGrace,
	}}
}
