package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

// logging is how the flags say that a replica should log.
type logging struct{ format, level string }

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, "log-format", "text", "`format` of the log: text or json")
	flags.StringVar(&l.level, "log-level", "info", "lowest `level` to log: debug, info, warn or error")
}

func (l *logging) open(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, fmt.Errorf("--log-level is %q, but must be debug, info, warn or error", l.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(l.format) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q, but must be text or json", l.format)
}
