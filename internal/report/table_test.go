package report

import (
	"strings"
	"testing"
	"time"
)

func TestTableAlignsColumnsByDisplayWidth(t *testing.T) {
	var out strings.Builder
	err := WriteTable(&out, [][]string{{"NAME", "ID"}, {"日本語", "1"}, {"e\u0301", "2"}})
	if expected := "NAME    ID\n日本語  1\ne\u0301       2\n"; err != nil || out.String() != expected {
		t.Errorf("table = %q, %v, expected %q", out.String(), err, expected)
	}
}

func TestFormatAgeUsesOneUnit(t *testing.T) {
	for age, expected := range map[time.Duration]string{
		59 * time.Second: "59s ago", time.Minute: "1m ago", 47 * time.Hour: "47h ago", 48 * time.Hour: "2d ago",
	} {
		if actual := formatAge(age); actual != expected {
			t.Errorf("formatAge(%v) = %q, expected %q", age, actual, expected)
		}
	}
}
