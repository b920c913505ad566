package codec

import (
	"encoding/hex"
	"slices"
	"testing"
)

func TestSliceOfStringsRoundTrips(t *testing.T) {
	t.Parallel()
	original := []string{"a\xff", ""}
	for expected, options := range map[string]Codec{
		"040461ff00": {},
		"0200000000000000020000000000000061ff0000000000000000": {WordLengths: true, AliasStrings: true},
	} {
		c := options
		Slice(&c, &original, String)
		if actual := hex.EncodeToString(c.Data); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
		c.Decoding = true
		var decoded []string
		Slice(&c, &decoded, String)
		if c.Malformed || len(c.Data) > 0 || !slices.Equal(decoded, original) {
			t.Errorf("%s: decoded %q with the state %+v", expected, decoded, c)
		}
	}
}

func TestInvalidLengthIsMalformed(t *testing.T) {
	t.Parallel()
	for name, data := range map[string][]byte{"absent": nil, "negative": {1}, "beyond the input": {4, 'a'}} {
		c := Codec{Data: data, Decoding: true}
		String(&c, new(string))
		if !c.Malformed {
			t.Errorf("%s length was accepted", name)
		}
	}
}
