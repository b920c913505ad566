package api

// CheckResult is the outcome of one check of `cordon doctor`.
type CheckResult struct {
	Subject string      `json:"subject"`
	Status  CheckStatus `json:"verdict"`
	Detail  string      `json:"detail"`
	Fix     string      `json:"fix,omitempty"`
}

// NewCheckResult returns a passed check whose detail is success if err is nil, and else one with the status otherwise.
func NewCheckResult(subject, success string, otherwise CheckStatus, err error) CheckResult {
	if err == nil {
		return CheckResult{Subject: subject, Status: CheckPassed, Detail: success}
	}
	failure := Explain(err)
	return CheckResult{Subject: subject, Status: otherwise, Detail: failure.Cause, Fix: failure.Fix}
}

// CheckStatus says whether a check passed.
type CheckStatus string

// The statuses. An engine with a failed check does not work.
const (
	CheckPassed  CheckStatus = "ok"
	CheckWarning CheckStatus = "warning"
	CheckFailed  CheckStatus = "failed"
	// CheckUnavailable replaces CheckFailed for an engine that the settings do not need.
	CheckUnavailable CheckStatus = "unavailable"
)
