package notify

import (
	"slices"
	"strings"
	"testing"
)

func TestBuildCommandPassesTextOnlyAsOperands(t *testing.T) {
	const title, body = "--title", `<b>" & body`
	for goos, expectedBody := range map[string]string{"darwin": body, "linux": "&lt;b&gt;&#34; &amp; body"} {
		args := buildCommand(goos, title, body)
		options, operands := args[:len(args)-3], args[len(args)-3:]
		if !slices.Equal(operands, []string{"--", title, expectedBody}) {
			t.Errorf("%s: the last arguments are %q, expected --, the title and %q", goos, operands, expectedBody)
		}
		if strings.Contains(strings.Join(options, " "), "body") {
			t.Errorf("%s: the body is part of the options %q", goos, options)
		}
	}
}
