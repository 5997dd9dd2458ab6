package main

import (
	"errors"
	"strconv"
	"time"
)

// seconds is a flag that takes a number of seconds, as flock(1) does, or a duration.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("expected seconds, such as 2.5, or a duration, such as 1m30s or 24h")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string {
	if *s == 0 {
		return "0" // which help leaves out as a default
	}
	return s.duration().String()
}

func (*seconds) Type() string { return "TIME" }

func (s *seconds) duration() time.Duration { return time.Duration(*s) }
