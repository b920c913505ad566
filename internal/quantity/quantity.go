// Package quantity parses and formats the sizes and durations of flags and configuration files.
package quantity

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/cordon/cordon/internal/textutil"
)

// ParseSize parses a byte count such as 512M, 1.5G, 2Gi or 2GiB. All units are powers of 1024.
func ParseSize(s string) (int64, error) {
	number, unit := splitNumber(strings.ToLower(s))
	if len(unit) == 2 && unit[1] == 'i' {
		unit += "b" // go-units does not accept the Kubernetes spelling
	}
	// go-units supplies only the multiplier, because it rounds down and does not detect overflow. Policy digests
	// depend on rounding up.
	multiplier, unitErr := units.RAMInBytes("1 " + unit)
	value, numberErr := strconv.ParseFloat(number, 64)
	size := math.Ceil(value * float64(multiplier))
	if unitErr != nil || numberErr != nil || size >= math.MaxInt64 {
		return 0, fmt.Errorf("%s is not a size such as 512M or 2G", textutil.QuoteInput(s))
	}
	return int64(size), nil
}

// ParseSizeLimit is ParseSize for a memory or disk limit. It rejects a number without a unit that is below 1 MiB,
// which is unlikely to mean bytes.
func ParseSizeLimit(s string) (int64, error) {
	size, err := ParseSize(s)
	if err != nil {
		return 0, err
	}
	number, unit := splitNumber(s)
	if unit == "" && size > 0 && size < units.MiB {
		return 0, fmt.Errorf("%s has no unit: expected %[2]sM or %[2]sG", textutil.QuoteInput(s), number)
	}
	return size, nil
}

// FormatSize formats size with the largest unit that divides it, so that ParseSize returns the same value.
func FormatSize(size int64) string {
	unit := ""
	for _, letter := range "KMGT" {
		if size == 0 || size%units.KiB != 0 {
			break
		}
		size /= units.KiB
		unit = string(letter)
	}
	return strconv.FormatInt(size, 10) + unit
}

// ParseDuration parses a duration such as 5m, 1h30m or 30d. A number without a unit is seconds.
func ParseDuration(s string) (time.Duration, error) {
	number, unit := splitNumber(strings.ToLower(s))
	multiplier := int64(1)
	switch unit {
	case "":
		unit = "s"
	case "d":
		unit = "h"
		multiplier = 24
	}
	duration, err := time.ParseDuration(number + strings.ReplaceAll(unit, " ", ""))
	if err != nil || duration < 0 || int64(duration) > math.MaxInt64/multiplier {
		return 0, fmt.Errorf("%s is not a duration such as 90 or 5m", textutil.QuoteInput(s))
	}
	return time.Duration(int64(duration) * multiplier), nil
}

// ParseDurationWithUnit is ParseDuration for a period whose unit is not obvious. Only 0 needs no unit.
func ParseDurationWithUnit(s string) (time.Duration, error) {
	duration, err := ParseDuration(s)
	if err != nil {
		return 0, err
	}
	number, unit := splitNumber(s)
	if unit == "" && duration != 0 {
		return 0, fmt.Errorf("%s has no unit: expected %[2]sd, %[2]sh, %[2]sm or %[2]ss", textutil.QuoteInput(s), number)
	}
	return duration, nil
}

// FormatDuration formats d so that ParseDuration returns the same value.
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d == 0:
		return "0"
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return d.String()
	}
}

// splitNumber splits s after its leading digits and decimal points.
func splitNumber(s string) (number, unit string) {
	s = strings.TrimSpace(s)
	unit = strings.TrimLeft(s, "0123456789.")
	return s[:len(s)-len(unit)], strings.TrimSpace(unit)
}
