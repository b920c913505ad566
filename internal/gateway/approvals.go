package gateway

import (
	"fmt"
	"sync"

	"github.com/cordon/cordon/policy"
)

// maxApprovals is the number of targets for which one run may request approval.
const maxApprovals = 100

// approvalCache holds, for each target, a function that blocks until the user has answered.
type approvalCache struct {
	mu      sync.Mutex
	answers map[target]func() bool
}

// requestApproval turns decision, whose verdict is policy.Ask, into an allow or a denial of dest.
func (g *Gateway) requestApproval(dest target, decision policy.Decision) policy.Decision {
	decision.Verdict = policy.Deny
	if g.config.RequestApproval == nil {
		decision.Reason = "no rule allows it, and this run cannot request approval"
		return decision
	}
	waitForAnswer, ok := g.approvals.getOrAdd(
		dest,
		func() bool { return g.config.RequestApproval(g.ctx, dest.host, dest.port) },
	)
	if !ok {
		decision.Reason = fmt.Sprintf("no rule allows it, and this run has used its %d approval requests", maxApprovals)
		return decision
	}
	if !waitForAnswer() {
		decision.Reason = "no rule allows it, and the user did not approve it"
		return decision
	}
	decision.Verdict = policy.Allow
	decision.Reason = "approved by the user"
	decision.Fix = ""
	return decision
}

// getOrAdd returns a function that calls the first ask given for dest at most once.
// ok is false if dest is new and the cache is full.
func (c *approvalCache) getOrAdd(dest target, ask func() bool) (waitForAnswer func() bool, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil {
		c.answers = map[target]func() bool{}
	}
	if c.answers[dest] == nil && len(c.answers) < maxApprovals {
		c.answers[dest] = sync.OnceValue(ask)
	}
	waitForAnswer, ok = c.answers[dest]
	return waitForAnswer, ok
}
