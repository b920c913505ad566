package agent

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

// Reported counts are clamped, so that a forged one can neither overflow a sum nor reduce it.
const (
	maxReportedCount = 1e12
	maxTotalCount    = 1e15
)

// UsageRule has the gjson paths of the token counts in a JSON document.
type UsageRule struct {
	Scope UsageScope `yaml:"covers"`
	// StepID identifies a step that is reported more than once.
	StepID     string `yaml:"id"`
	Input      string `yaml:"input"`
	Output     string `yaml:"output"`
	CacheRead  string `yaml:"cache_read"`
	CacheWrite string `yaml:"cache_write"`
	Cost       string `yaml:"cost"`
	// InputIncludesCache is set if the count at Input includes the one at CacheRead.
	InputIncludesCache bool `yaml:"input_includes_cache"`
}

// UsageScope is the interval to which a usage report applies.
type UsageScope int

const (
	scopeStep         UsageScope = iota // one request to the model
	scopeAttempt                        // one execution of the agent
	scopeConversation                   // the whole conversation, including earlier runs
	scopeCount
)

// UnmarshalNode implements yamlconf.Unmarshaler.
func (s *UsageScope) UnmarshalNode(node *yamlconf.Node) error {
	names := []string{"step", "attempt", "conversation"}
	index := slices.Index(names, yamlconf.NormalizeKey(node.Text))
	if index < 0 {
		return node.NewError(
			fmt.Sprintf("unknown value %q for `covers`", node.Text),
			textutil.SuggestChoice(node.Text, names),
		)
	}
	*s = UsageScope(index)
	return nil
}

func (r UsageRule) extractUsage(document gjson.Result) api.Usage {
	readNumber := func(path string) float64 {
		value := document.Get(path).Float()
		if value > 0 { // false for NaN
			return min(value, maxReportedCount)
		}
		return 0
	}
	usage := api.Usage{
		InputTokens:      int64(readNumber(r.Input)),
		OutputTokens:     int64(readNumber(r.Output)),
		CacheReadTokens:  int64(readNumber(r.CacheRead)),
		CacheWriteTokens: int64(readNumber(r.CacheWrite)),
		CostUSD:          readNumber(r.Cost),
	}
	if r.InputIncludesCache {
		usage.InputTokens = max(0, usage.InputTokens-usage.CacheReadTokens)
	}
	return usage
}

// countLimitedTokens returns the count that --max-tokens limits. Cache reads are excluded, because they are cheap
// and would dominate the total.
func countLimitedTokens(usage api.Usage) int64 {
	return usage.InputTokens + usage.OutputTokens + usage.CacheWriteTokens
}

func addUsage(a, b api.Usage) api.Usage {
	return combineUsage(a, b, func(x, y float64) float64 { return x + y })
}

// maxUsage returns the maximum of each field.
func maxUsage(a, b api.Usage) api.Usage {
	return combineUsage(a, b, func(x, y float64) float64 { return max(x, y) })
}

// subtractUsage returns a - b, with negative fields set to zero.
func subtractUsage(a, b api.Usage) api.Usage {
	return combineUsage(a, b, func(x, y float64) float64 { return max(0, x-y) })
}

func combineUsage(a, b api.Usage, combine func(x, y float64) float64) api.Usage {
	combineTokens := func(x, y int64) int64 { return int64(min(combine(float64(x), float64(y)), maxTotalCount)) }
	return api.Usage{
		InputTokens:      combineTokens(a.InputTokens, b.InputTokens),
		OutputTokens:     combineTokens(a.OutputTokens, b.OutputTokens),
		CacheReadTokens:  combineTokens(a.CacheReadTokens, b.CacheReadTokens),
		CacheWriteTokens: combineTokens(a.CacheWriteTokens, b.CacheWriteTokens),
		CostUSD:          combine(a.CostUSD, b.CostUSD),
	}
}

// cumulativeUsage converts a series of running totals to increments.
type cumulativeUsage struct{ total api.Usage }

// advance records the running total reported, and returns the increase over the earlier totals.
func (c *cumulativeUsage) advance(reported api.Usage) api.Usage {
	delta := subtractUsage(reported, c.total)
	c.total = maxUsage(c.total, reported)
	return delta
}
