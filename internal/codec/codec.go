// Package codec implements positional binary encodings. One function lists a type's fields for both encoding and
// decoding, so the two cannot diverge. Unlike JSON, it preserves strings that are not UTF-8 and needs no reflection.
package codec

import (
	"encoding/binary"
	"unsafe"
)

// WordSize is the encoded size of a Word.
const WordSize = 8

// Codec appends fields to Data or, if Decoding is set, consumes them from Data.
type Codec struct {
	Data     []byte
	Decoding bool
	// Malformed is set by the first field that cannot be decoded.
	Malformed bool
	// WordLengths encodes the lengths of strings and slices with Word in place of Varint.
	WordLengths bool
	// AliasStrings makes decoded strings share the memory of Data, which must not be modified afterwards.
	AliasStrings bool
}

// Varint encodes or decodes *field as a signed varint. A value that overflows T is malformed.
func Varint[T ~uint8 | ~uint16 | ~uint32 | ~int | ~int64](c *Codec, field *T) {
	if !c.Decoding {
		c.Data = binary.AppendVarint(c.Data, int64(*field))
		return
	}
	value, size := binary.Varint(c.Data)
	if size <= 0 || int64(T(value)) != value {
		c.Malformed = true
		return
	}
	*field = T(value)
	c.Data = c.Data[size:]
}

// Word encodes or decodes *field as WordSize bytes in little-endian order.
// It panics on truncated input, so the caller must have verified Data, for example by a checksum.
func Word[T ~int | ~int64 | ~uint64 | ~uint32 | ~uint8](c *Codec, field *T) {
	if c.Decoding {
		*field = T(binary.LittleEndian.Uint64(c.Data))
		c.Data = c.Data[WordSize:]
	} else {
		c.Data = binary.LittleEndian.AppendUint64(c.Data, uint64(*field))
	}
}

// Bool encodes or decodes *field as the Varint 0 or 1.
func Bool(c *Codec, field *bool) {
	var value uint8
	if *field {
		value = 1
	}
	Varint(c, &value)
	if c.Decoding {
		*field = value != 0
	}
}

// codeLength encodes length, or decodes and returns it. Every element takes at
// least one byte, so a length beyond the remaining input is malformed.
func codeLength(c *Codec, length int) int {
	if c.WordLengths {
		Word(c, &length)
	} else {
		Varint(c, &length)
	}
	if c.Decoding && (c.Malformed || length < 0 || length > len(c.Data)) {
		c.Malformed = true
		return 0
	}
	return length
}

// String encodes or decodes *field as its length and its bytes.
func String(c *Codec, field *string) {
	length := codeLength(c, len(*field))
	if !c.Decoding {
		c.Data = append(c.Data, *field...)
		return
	}
	if c.AliasStrings {
		*field = unsafe.String(unsafe.SliceData(c.Data), length)
	} else {
		*field = string(c.Data[:length])
	}
	c.Data = c.Data[length:]
}

// Slice encodes or decodes *field as its length and its elements.
func Slice[T any](c *Codec, field *[]T, codeElement func(*Codec, *T)) {
	length := codeLength(c, len(*field))
	if c.Decoding && length > 0 {
		*field = make([]T, length)
	}
	for i := range *field {
		codeElement(c, &(*field)[i])
	}
}
