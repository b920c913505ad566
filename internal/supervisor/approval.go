package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const defaultApprovalTimeout = 5 * time.Minute

// approval is a decision that a run waits for.
type approval struct {
	question string
	// target is the HOST:PORT in question, or "" for a terminal prompt.
	target string
	// resolve delivers the decision. It is called at most once.
	resolve func(approved bool)
}

// matchesHost reports whether host, with or without a port, selects the approval. "" selects any.
func (a *approval) matchesHost(host string) bool {
	return host == "" || a.target == host || strings.HasPrefix(a.target, host+":")
}

func (s *Supervisor) addApproval(added *approval) {
	s.updateLiveState(func() { s.approvals = append(s.approvals, added) })
	if notify := s.config.Request.OnInputRequired; notify != nil {
		notify(s.runID, added.question)
	}
}

func (s *Supervisor) removeApproval(removed *approval) {
	s.updateLiveState(func() {
		s.approvals = slices.DeleteFunc(s.approvals, func(open *approval) bool { return open == removed })
	})
}

// resolveApproval decides the oldest approval that matches host, and returns its question.
func (s *Supervisor) resolveApproval(approved bool, host string) (string, error) {
	var found *approval
	s.updateLiveState(func() {
		index := slices.IndexFunc(s.approvals, func(open *approval) bool { return open.matchesHost(host) })
		if index >= 0 {
			found = s.approvals[index]
			s.approvals = slices.Delete(s.approvals, index, index+1)
		}
	})
	if found == nil {
		cause := fmt.Sprintf("run %d has no open question", s.runID)
		if host != "" {
			cause += " about " + host
		}
		return "", api.NewInvalidArgumentError(cause, "`cordon status` shows what waits for you.")
	}
	found.resolve(approved)
	return found.question, nil
}

// RequestHostApproval blocks until the user approves or denies a connection to host and port. A timeout denies it.
func (s *Supervisor) RequestHostApproval(ctx context.Context, host string, port uint16) bool {
	decision := make(chan bool, 1)
	target := policy.FormatTarget(host, port)
	requested := &approval{
		question: "may it connect to " + target + "?",
		target:   target,
		resolve:  func(approved bool) { decision <- approved },
	}
	s.addApproval(requested)
	defer s.removeApproval(requested)
	select {
	case approved := <-decision:
		return approved
	case <-time.After(cmp.Or(s.config.Request.AskTimeout, defaultApprovalTimeout)):
	case <-ctx.Done():
	}
	return false
}
