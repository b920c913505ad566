package api

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// AutoEngine is the value of Request.Engine that selects the native engine where it works, and else Docker.
	AutoEngine = "auto"
	// MaxRetries is the upper limit of Request.MaxRetries.
	MaxRetries = 100

	maxNameLength = 63
)

// Validate checks the fields of r that can be checked without the file system.
func (r *Request) Validate() error {
	switch {
	case r.Agent == nil && (len(r.Command) == 0 || r.Command[0] == ""):
		return NewInvalidArgumentError("there is no command to run", "Put it after two dashes: `cordon run -- make test`.")
	case r.Timeout < 0:
		return NewInvalidArgumentError(fmt.Sprintf("invalid --timeout %v: expected 0 or more", r.Timeout),
			"Use a time such as 90 or 5m, or 0 for none.")
	case r.MaxRetries < 0 || r.MaxRetries > MaxRetries:
		return NewInvalidArgumentError(
			fmt.Sprintf("invalid --max-retries %d: expected an integer from 0 to %d", r.MaxRetries, MaxRetries),
			"Use 0 for a single attempt.")
	case slices.ContainsFunc(r.Verify, func(check string) bool { return strings.TrimSpace(check) == "" }):
		return NewInvalidArgumentError("a verify command is empty", "Give one, such as --verify 'make test'.")
	}
	for _, pattern := range r.PromptPatterns {
		if _, err := regexp.Compile(pattern); err != nil {
			return NewInvalidArgumentError("invalid prompt pattern: "+err.Error(), "Write a regular expression.")
		}
	}
	for _, variable := range r.Env {
		name, _, _ := strings.Cut(variable, "=")
		if name == "" || strings.ContainsAny(name, " \t\n") {
			return NewInvalidArgumentError(fmt.Sprintf("invalid --env name %q", name), "Use --env NAME or --env NAME=VALUE.")
		}
	}
	return ValidateName(r.Name)
}

// ValidateName fails unless name can be Request.Name. An empty name is valid.
func ValidateName(name string) error {
	if name == "" {
		return nil
	}
	isAllowed := func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("._-", r)
	}
	isNumber := strings.Trim(name, "0123456789") == ""
	if len(name) > maxNameLength || strings.TrimFunc(name, isAllowed) != "" || name[0] == '.' || name[0] == '-' ||
		isNumber {
		return NewInvalidArgumentError(fmt.Sprintf("%q cannot be a run's name", name), fmt.Sprintf(
			"Use up to %d letters, digits, dots, dashes and underscores. "+
				"It cannot be a number, or start with a dot or a dash.", maxNameLength))
	}
	return nil
}
