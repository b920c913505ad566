package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/policy"
)

// Row is one row of `cordon config show`.
type Row struct {
	Key string `json:"-"`
	// Value is nil if the key is unset.
	Value any `json:"value"`
	// Source is "default", or the comma-separated locations that set the key.
	Source string `json:"source"`
}

// ListRows returns every setting with its source.
func (s *Settings) ListRows() []Row {
	var rows []Row
	for _, key := range allKeys() {
		var locations []string
		for _, source := range s.sources[key] {
			locations = append(locations, source.String())
		}
		source := cmp.Or(strings.Join(locations, ", "), "default")
		rows = append(rows, Row{Key: key, Value: toJSONValue(s.getValue(key)), Source: source})
	}
	return rows
}

// FormatValue returns the value in the syntax of a settings file, or "" if it is unset.
func (s Row) FormatValue() string {
	if s.Value == nil {
		return ""
	}
	return formatValue(s.Value)
}

// toJSONValue converts a duration to text, and an empty string, list or mapping to nil.
func toJSONValue(value any) any {
	switch value := value.(type) {
	case time.Duration:
		return quantity.FormatDuration(value)
	case bool, int:
		return value
	}
	if reflect.ValueOf(value).IsZero() {
		return nil
	}
	return value
}

// formatValue formats the value of a setting as one line of YAML.
func formatValue(value any) string {
	if duration, ok := value.(time.Duration); ok {
		return quantity.FormatDuration(duration)
	}
	reflected := reflect.ValueOf(value)
	if reflected.Kind() == reflect.String {
		if reflected.String() == "0" { // a zero duration from toJSONValue
			return "0"
		}
		return policy.FormatScalars(reflected.String())
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // every settings type is encodable
	return strings.TrimSpace(encoded.String())
}
