package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/websocket"
)

const testValue = `made-up/"token" 5f1c+9e27?`

func newTestRedactor(values ...string) *Redactor {
	var masked []Value
	for _, value := range values {
		masked = append(masked, Value{Plaintext: value, Mask: strings.Repeat("X", len(value))})
	}
	return NewRedactor(masked)
}

// encodeShortFrame returns an unmasked WebSocket frame with a payload of less than 126 bytes.
func encodeShortFrame(firstByte byte, payload string) string {
	return string([]byte{firstByte, byte(len(payload))}) + payload
}

// decodePayloads concatenates the payloads of the short frames in stream.
func decodePayloads(stream []byte) string {
	var payloads string
	for len(stream) > 0 {
		end := 2 + int(stream[1])
		payloads += string(stream[2:end])
		stream = stream[end:]
	}
	return payloads
}

// assertSplitsAgree checks that input is redacted to expected wherever reads or WebSocket fragments split it.
func assertSplitsAgree(t *testing.T, redactor *Redactor, input, expected string) {
	t.Helper()
	check := func(kind string, split int, actual string, err error) {
		t.Helper()
		if err != nil || actual != expected {
			t.Fatalf("%s of %q split at %d = %q, %v, expected %q", kind, input, split, actual, err, expected)
		}
	}
	check("string", 0, redactor.RedactString(input), nil)
	output, err := io.ReadAll(iotest.OneByteReader(redactor.NewReader(iotest.OneByteReader(strings.NewReader(input)))))
	check("stream", 1, string(output), err)
	for split := range len(input) + 1 {
		head, tail := input[:split], input[split:]
		output, err = io.ReadAll(redactor.NewReader(io.MultiReader(strings.NewReader(head), strings.NewReader(tail))))
		check("stream", split, string(output), err)

		fragments := encodeShortFrame(websocket.TextFrame, head) +
			encodeShortFrame(websocket.PingFrame|finalBit, "") +
			encodeShortFrame(websocket.ContinuationFrame|finalBit, tail)
		output, err = io.ReadAll(redactor.NewWebSocketReader(strings.NewReader(fragments)))
		check("message", split, decodePayloads(output), err)
	}
}

func TestValueIsRedactedInEachEncodingAtEverySplit(t *testing.T) {
	redactor := newTestRedactor(testValue)
	encodeBase64 := func(prefix string) func(string) string {
		return func(s string) string { return base64.StdEncoding.EncodeToString([]byte(prefix + s + "tail")) }
	}
	for name, encode := range map[string]func(string) string{
		"plain":              func(s string) string { return s },
		"query":              url.QueryEscape,
		"path":               url.PathEscape,
		"base64 at offset 0": encodeBase64(""),
		"base64 at offset 1": encodeBase64("a"),
		"base64 at offset 2": encodeBase64("ab"),
		"JSON": func(s string) string {
			encoded, _ := json.Marshal(s)
			return string(encoded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			encoded := encode(testValue)
			input := "made" + encoded + encoded + "made"
			redacted := redactor.RedactString(input)
			if len(redacted) != len(input) || strings.Contains(redacted, encoded[8:16]) {
				t.Fatalf("%q is redacted to %q, expected the same length without the value", input, redacted)
			}
			assertSplitsAgree(t, redactor, input, redacted)
		})
	}
}

func TestValueThatContainsAnotherIsRedactedWhole(t *testing.T) {
	const inner, outer = "inner-value", "user:inner-value:suffix"
	assertSplitsAgree(t, newTestRedactor(inner, outer), outer+" user:"+inner,
		strings.Repeat("X", len(outer))+" user:"+strings.Repeat("X", len(inner)))
}

// A two-letter alphabet makes values overlap with each other and with the input.
func TestRedactionMatchesALeftmostLongestSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	generate := func(length int) string {
		data := make([]byte, length)
		for i := range data {
			data[i] = "ab"[random.IntN(2)]
		}
		return string(data)
	}
	for range 100 {
		short, long := generate(MinLength), generate(MinLength+1+random.IntN(4))
		input := generate(10) + long + generate(10) + short + generate(random.IntN(4))
		// At each position, a Replacer tries its arguments in order.
		reference := strings.NewReplacer(long, strings.Repeat("X", len(long)), short, strings.Repeat("X", len(short)))
		assertSplitsAgree(t, newTestRedactor(short, long), input, reference.Replace(input))
	}
}

func TestReaderWithholdsOnlyAPossiblePrefixOfAValue(t *testing.T) {
	redactor := newTestRedactor(testValue, "abcdef-abc")
	errBroken := errors.New("connection broken")
	for input, expected := range map[string]string{
		"data: event\n\n":         "data: event\n\n",
		"data: " + testValue[:10]: "data: ",
		"abcdef-abc":              "XXXXXXXXXX",
	} {
		source := io.MultiReader(strings.NewReader(input), iotest.ErrReader(errBroken))
		output, err := io.ReadAll(redactor.NewReader(source))
		if string(output) != expected || !errors.Is(err, errBroken) {
			t.Errorf("%q gave %q, %v before the stream broke, expected %q", input, output, err, expected)
		}
	}
}

func TestFramesThatCannotBeSearchedAreRejected(t *testing.T) {
	for name, frame := range map[string][]byte{
		"compressed":              {finalBit | 0x40 | websocket.TextFrame, 0},
		"masked":                  {finalBit | websocket.TextFrame, maskedBit, 0, 0, 0, 0},
		"oversized control frame": {finalBit | websocket.PingFrame, length16, 0, 0},
	} {
		_, err := io.ReadAll(newTestRedactor(testValue).NewWebSocketReader(bytes.NewReader(frame)))
		if !errors.Is(err, errUnsupportedFrame) {
			t.Errorf("%s frame: error = %v, expected errOpaqueFrame", name, err)
		}
	}
}
