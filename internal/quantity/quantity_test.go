package quantity

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestParseSize(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]int64{
		"0": 0, "12": 12, "12b": 12, "1k": 1 << 10, "512M": 512 << 20, "512 mb": 512 << 20, " 2  GiB ": 2 << 30,
		"2Gi": 2 << 30, "1.5G": 3 << 29, ".5T": 1 << 39, "1.1G": 1181116007,
	} {
		actual, err := ParseSize(input)
		if err != nil || actual != expected {
			t.Errorf("ParseSize(%q) = %d, %v, expected %d", input, actual, err, expected)
		}
	}
	for _, input := range []string{"", "G", "-1G", "1e3", "1,5G", "1.2.3M", "2X", "2iB", "2G 1M", "1 0", "9999999T"} {
		actual, err := ParseSize(input)
		if err == nil {
			t.Errorf("ParseSize(%q) = %d, expected an error", input, actual)
		}
	}
}

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]time.Duration{
		"0": 0, "90": 90 * time.Second, "5 M": 5 * time.Minute, "1h 30m": 90 * time.Minute, "1.5d": 36 * time.Hour,
	} {
		actual, err := ParseDuration(input)
		if err != nil || actual != expected {
			t.Errorf("ParseDuration(%q) = %s, %v, expected %s", input, actual, err, expected)
		}
	}
	for _, input := range []string{"", "-5s", "5 minutes", "999999d"} {
		actual, err := ParseDuration(input)
		if err == nil {
			t.Errorf("ParseDuration(%q) = %s, expected an error", input, actual)
		}
	}
}

func TestAmbiguousNumbersNeedAUnit(t *testing.T) {
	t.Parallel()
	for input, isValid := range map[string]bool{"0": true, "512": false, "1048576": true, "512M": true, "x": false} {
		if _, err := ParseSizeLimit(input); (err == nil) != isValid {
			t.Errorf("ParseSizeLimit(%q): error = %v", input, err)
		}
	}
	for input, isValid := range map[string]bool{"0": true, "30": false, "30d": true, "x": false} {
		if _, err := ParseDurationWithUnit(input); (err == nil) != isValid {
			t.Errorf("ParseDurationWithUnit(%q): error = %v", input, err)
		}
	}
}

func TestFormattedValuesRoundTrip(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	durationUnits := []time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour}
	for range 1000 {
		size := random.Int64N(2048) << (10 * random.IntN(5))
		if parsed, err := ParseSize(FormatSize(size)); err != nil || parsed != size {
			t.Errorf("size %d: parsed %d, %v", size, parsed, err)
		}
		duration := time.Duration(random.IntN(100)) * durationUnits[random.IntN(len(durationUnits))]
		if parsed, err := ParseDuration(FormatDuration(duration)); err != nil || parsed != duration {
			t.Errorf("duration %s: parsed %s, %v", duration, parsed, err)
		}
	}
}
