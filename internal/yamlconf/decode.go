package yamlconf

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/internal/srcloc"
	"github.com/cordon/cordon/internal/textutil"
)

// Decode parses data as YAML or JSON and stores the result in the value that out points to.
//
// A struct field matches the key in its `yaml` tag after NormalizeKey, and an unknown key is an error. An untagged
// exported field of type srcloc.Source receives the location of the mapping. A single value is accepted for a slice,
// a time.Duration is parsed by quantity.ParseDuration, and a null value leaves its target unchanged.
func Decode(file string, data []byte, out any) error {
	root, err := Parse(file, data)
	if err != nil {
		return err
	}
	return root.Decode(out)
}

// Unmarshaler is implemented by types that decode themselves, such as those with several YAML forms.
type Unmarshaler interface{ UnmarshalNode(*Node) error }

// locatedValue is implemented by every *srcloc.Located.
type locatedValue interface{ GetFields() (any, *srcloc.Source) }

// Decode stores n in the value that out points to, by the rules of the function Decode.
func (n *Node) Decode(out any) error { return decoder{}.decodeValue(n, reflect.ValueOf(out).Elem()) }

// DecodeKnown is Decode for other programs' formats: it ignores unknown keys, and skips the checks for mistyped lists.
func (n *Node) DecodeKnown(out any) error {
	return decoder{lenient: true}.decodeValue(n, reflect.ValueOf(out).Elem())
}

type decoder struct{ lenient bool }

func (d decoder) decodeValue(n *Node, out reflect.Value) error {
	if n.Kind == Null {
		return nil
	}
	switch target := out.Addr().Interface().(type) {
	case Unmarshaler:
		return target.UnmarshalNode(n)
	case locatedValue:
		value, source := target.GetFields()
		*source = n.Source
		return n.Decode(value)
	}
	switch out.Kind() {
	case reflect.Pointer:
		if out.IsNil() {
			out.Set(reflect.New(out.Type().Elem()))
		}
		return d.decodeValue(n, out.Elem())
	case reflect.Slice:
		return d.decodeList(n, out)
	case reflect.Struct, reflect.Map:
		if n.Kind != Map {
			return n.NewError("expected a mapping, but found "+n.describeValue(),
				"Write one `key: value` per line, with a space after the colon.")
		}
		if out.Kind() == reflect.Map {
			return d.decodeMap(n, out)
		}
		return d.decodeStruct(n, out)
	default:
		if n.Kind != Scalar {
			return n.NewError("expected a single value, but found "+n.describeValue(),
				`Write one value, in quotes if it contains ": " or starts with a bracket.`)
		}
		return decodeScalar(n, out)
	}
}

func (d decoder) decodeList(n *Node, out reflect.Value) error {
	items := n.Items
	if n.Kind != List {
		items = []*Node{n}
	}
	items = slices.DeleteFunc(slices.Clone(items), func(item *Node) bool { return item.Kind == Null })
	out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
	for i, item := range items {
		if !d.lenient {
			if err := checkListItem(item, n); err != nil {
				return err
			}
		}
		if err := d.decodeValue(item, out.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// checkListItem rejects a mistyped list, which YAML parses as one scalar: a files.hide rule would then hide nothing.
// item equals list if the list is written as a single value.
func checkListItem(item, list *Node) error {
	if strings.Contains(item.plainText, "\n") || item == list && strings.HasPrefix(item.plainText, "-") {
		return item.NewError("YAML reads "+textutil.QuoteInput(item.Text)+" as one value, not as a list",
			"Start each item with a - and a plain space, at the same indentation. If it is one value, quote it.")
	}
	return srcloc.CheckQuotes(item.plainText, item.Source)
}

func (d decoder) decodeMap(n *Node, out reflect.Value) error {
	if out.IsNil() {
		out.Set(reflect.MakeMap(out.Type()))
	}
	for _, entry := range n.Entries {
		value := reflect.New(out.Type().Elem()).Elem()
		if err := d.decodeValue(entry.Value, value); err != nil {
			return err
		}
		out.SetMapIndex(reflect.ValueOf(entry.Key).Convert(out.Type().Key()), value)
	}
	return nil
}

// GetFieldKey returns the YAML key of field, or "" if it has none.
func GetFieldKey(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	if key == "-" {
		return ""
	}
	return key
}

func (d decoder) decodeStruct(n *Node, out reflect.Value) error {
	var keys []string
	var fields []reflect.Value
	for _, field := range reflect.VisibleFields(out.Type()) {
		key := GetFieldKey(field)
		switch {
		case key != "":
			keys = append(keys, key)
			fields = append(fields, out.FieldByIndex(field.Index))
		case field.Type == reflect.TypeFor[srcloc.Source]() && field.IsExported():
			out.FieldByIndex(field.Index).Set(reflect.ValueOf(n.Source))
		}
	}
	seen := make([]bool, len(keys))
	for _, entry := range n.Entries {
		i := slices.IndexFunc(keys, func(key string) bool { return NormalizeKey(key) == NormalizeKey(entry.Key) })
		switch {
		case i < 0 && d.lenient:
			continue
		case i < 0:
			return NewUnknownKeyError(entry, keys)
		case seen[i]:
			return entry.Source.NewError("the key "+textutil.QuoteInput(entry.Key)+" is given twice", "Keep one.")
		}
		seen[i] = true
		if err := d.decodeValue(entry.Value, fields[i]); err != nil {
			return err
		}
	}
	return nil
}

// NewUnknownKeyError returns the error for an entry whose key is not in knownKeys.
func NewUnknownKeyError(entry Entry, knownKeys []string) error {
	problem := "unknown key " + textutil.QuoteInput(entry.Key)
	return entry.Source.NewError(problem, textutil.SuggestChoice(entry.Key, knownKeys))
}

func decodeScalar(n *Node, out reflect.Value) error {
	text := strings.TrimSpace(n.Text)
	switch {
	case out.Kind() == reflect.String:
		out.SetString(n.Text)
	case out.Type() == reflect.TypeFor[time.Duration]():
		duration, err := quantity.ParseDuration(text)
		if err != nil {
			return n.NewError(err.Error(), "Write seconds, or a duration such as 90s, 5m, 2h or 30d.")
		}
		out.SetInt(int64(duration))
	case out.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			out.SetBool(true)
		case "false", "no", "off", "0":
			out.SetBool(false)
		default:
			return n.NewError(textutil.QuoteInput(text)+" is neither true nor false", "Write true or false.")
		}
	case out.CanFloat():
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return n.NewError(textutil.QuoteInput(text)+" is not a non-negative number", "Write one such as 2 or 0.5.")
		}
		out.SetFloat(number)
	default:
		return decodeInteger(n, text, out)
	}
	return nil
}

// decodeInteger rejects negative values, also for a signed out.
func decodeInteger(n *Node, text string, out reflect.Value) error {
	bits := out.Type().Bits()
	if out.CanInt() {
		bits--
	}
	number, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		maximum := uint64(math.MaxUint64) >> (64 - bits)
		return n.NewError(fmt.Sprintf("%s is not an integer from 0 to %d", textutil.QuoteInput(text), maximum),
			"Use only digits.")
	}
	out.Set(reflect.ValueOf(number).Convert(out.Type()))
	return nil
}
