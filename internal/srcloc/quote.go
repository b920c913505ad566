package srcloc

import (
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// QuoteScalar formats value for a configuration file, with quotes if YAML would not read it back unchanged in a flow
// sequence. Policy digests depend on its output.
func QuoteScalar(value string) string {
	const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./: "
	if token.IsNeedQuoted(value) || strings.Trim(value, plainCharacters) != "" {
		return strconv.Quote(value)
	}
	return value
}
