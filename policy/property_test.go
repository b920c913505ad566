package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

var (
	testNames = []string{"a.test", "b.a.test", "c.b.a.test", "other.test"}
	testHosts = append(slices.Clip(testNames), "203.0.113.7")
)

func chooseRandom[Item any](random *rand.Rand, items ...Item) Item {
	return items[random.IntN(len(items))]
}

func generateRules(random *rand.Rand, count int) string {
	hostPatterns := slices.Concat(testHosts, []string{"*.a.test", "*.b.a.test", "203.0.113.0/24"})
	var rules []string
	for range count {
		rule := strconv.Quote(chooseRandom(random, hostPatterns...) + chooseRandom(random, "", "", ":443", ":5432"))
		if random.IntN(3) == 0 {
			rule = fmt.Sprintf("{host: %q, methods: [%s], paths: [%q]}", chooseRandom(random, testNames...),
				chooseRandom(random, "GET", "POST"), chooseRandom(random, "/**", "/repos/acme/**"))
		}
		rules = append(rules, rule)
	}
	return "[" + strings.Join(rules, ", ") + "]"
}

// listAllowedRequests returns the test requests that p allows.
func listAllowedRequests(p *policy.Policy) map[string]bool {
	allowed := map[string]bool{}
	for _, host := range testHosts {
		for _, port := range []uint16{80, 443, 5432} {
			if p.DecideConnection(host, port).Verdict != policy.Allow {
				continue
			}
			for _, urlPath := range []string{"/", "/repos/acme/x", "/repos/other", "/repos/acme/../other"} {
				for _, method := range []string{"GET", "POST"} {
					if p.DecideRequest(host, port, method, urlPath).Verdict == policy.Allow {
						allowed[fmt.Sprint(method, host, port, urlPath)] = true
					}
				}
			}
		}
	}
	return allowed
}

func TestDenyRuleOrCeilingNeverAllowsMore(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 3))
	restrictedCount := 0
	for range 400 {
		base := "network: {allow: " + generateRules(random, 4) + ", deny: " + generateRules(random, random.IntN(2)) + "}"
		deny := "network: {deny: " + generateRules(random, 1) + "}"
		ceiling := "network: {allow: " + generateRules(random, 8) + "}"
		before := listAllowedRequests(mustParsePolicy(t, "", base))
		for _, restricted := range []*policy.Policy{
			mustParsePolicy(t, "", base, deny), mustParsePolicy(t, "", deny, base), mustParsePolicy(t, ceiling, base),
		} {
			after := listAllowedRequests(restricted)
			for request := range after {
				if !before[request] {
					t.Fatalf("%s allows %s after adding %s or the ceiling %s", base, request, deny, ceiling)
				}
			}
			if len(after) < len(before) {
				restrictedCount++
			}
		}
	}
	if restrictedCount < 100 {
		t.Errorf("only %d of the additions changed a decision", restrictedCount)
	}
}

func TestEmptyPolicyAllowsNothing(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"", "\ufeff\r\n", "#", "network:", "network: {allow: []}", "network:\n  allow:\n"} {
		if allowed := listAllowedRequests(mustParsePolicy(t, "", file)); len(allowed) > 0 {
			t.Errorf("%q allows %v", file, allowed)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("network:\n  allow: [a.test:1, '*.b.test', 10.0.0.0/8, {host: c.test, methods: [GET], paths: ['/a/**']}]\n"+
		"limits: {memory: 1G}", "A.test.", "/a/%2e%2e/b")
	f.Add("secrets: {A: &a {from: 'cmd:x', hosts: [a.test]}, B: *a}\nfiles: {hide: ['**/{a,b}']}\n"+
		"commands: {deny: ['git push *']}", "xn--a", "//a")
	f.Fuzz(func(t *testing.T, file, host, urlPath string) {
		_, _ = parsePolicy(file) // must not panic as a ceiling
		if name, err := policy.NormalizeHost(host); err == nil {
			if again, err := policy.NormalizeHost(name); again != name {
				t.Fatalf("%q normalizes to %q, and then to %q (%v)", host, name, again, err)
			}
		}
		p, err := parsePolicy("", file)
		if err != nil {
			return
		}
		if p.DecideRequest(host, 443, "GET", urlPath).Verdict == policy.Allow && p.IsOffline() {
			t.Fatalf("%q is offline and allows %q", file, host)
		}
	})
}
