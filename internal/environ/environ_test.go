package environ

import "testing"

func TestGetReturnsTheLastValueOfExactlyThatName(t *testing.T) {
	list := List{"A=first", "AB=other", "A=x=y", "EMPTY=set", "EMPTY=", "BARE"}
	for name, expected := range map[string]string{"A": "x=y", "AB": "other", "a": "", "EMPTY": "", "BARE": ""} {
		if actual := list.Get(name); actual != expected {
			t.Errorf("Get(%q) = %q, expected %q", name, actual, expected)
		}
	}
}
