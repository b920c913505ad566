package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// parseFunc parses the value of a flag.
type parseFunc[Value any] func(text string) (Value, error)

// storeValue returns a callback for pflag.Func that parses a value into target.
func storeValue[Value any](target *Value, parse parseFunc[Value]) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(text)
		return err
	}
}

// appendValue returns a callback for pflag.Func that parses a value and appends it to target.
func appendValue[Value any](target *[]Value, parse parseFunc[Value]) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		*target = append(*target, value)
		return nil
	}
}

// requirePositive makes parse reject negative values and 0, which in a request means that no limit is set.
func requirePositive[Number int64 | float64](parse parseFunc[Number]) parseFunc[Number] {
	return func(text string) (Number, error) {
		value, err := parse(text)
		if err == nil && value <= 0 {
			return 0, errors.New("expected a value greater than 0")
		}
		return value, err
	}
}

func parseFloat(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, errors.New("expected a number")
	}
	return value, nil
}

func parseInteger(text string) (int64, error) {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("expected an integer")
	}
	return value, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("expected a port from 1 to 65535")
	}
	return uint16(port), nil
}

// parsePublishedPort parses [HOST_PORT:]PORT. HOST_PORT defaults to PORT, and may be 0.
func parsePublishedPort(text string) (api.Port, error) {
	hostText, containerText, hasHostPort := strings.Cut(text, ":")
	if !hasHostPort {
		containerText = hostText
	}
	containerPort, err := parsePort(containerText)
	if err != nil || hostText == "0" {
		return api.Port{ContainerPort: containerPort}, err
	}
	hostPort, err := parsePort(hostText)
	return api.Port{Host: hostPort, ContainerPort: containerPort}, err
}

func parseExitCodeMode(text string) (isRaw bool, err error) {
	if text != "table" && text != "raw" {
		return false, errors.New("expected table or raw")
	}
	return text == "raw", nil
}
