package connect

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// CutLockParams takes out the parameters that every backend has: ttl, label and strict.
func CutLockParams(rawURL string) (rest string, taken url.Values, err error) {
	return cut(rawURL, "ttl", "label", "strict")
}

// CutRedisLockParams takes out the parameters of the Redis backend: namespace and max_ttl.
func CutRedisLockParams(rawURL string) (rest string, taken url.Values, err error) {
	if _, query, _ := strings.Cut(rawURL, "?"); strings.ContainsAny(query, "@#") {
		return rawURL, nil, nil // a password has spilled into the query, as package redisconn will say
	}
	return cut(rawURL, "namespace", "max_ttl")
}

// AlsoKnown adds names to the known parameters that an error of [Parse] lists. It is for
// a caller that took those out before. Any other error comes back as it is.
func AlsoKnown(err error, names ...string) error {
	if !errors.Is(err, errUnknownParameter) {
		return err
	}
	return fmt.Errorf("%w, %s", err, strings.Join(names, ", "))
}

func cut(rawURL string, names ...string) (rest string, taken url.Values, err error) {
	rest, query, _ := strings.Cut(rawURL, "?")
	taken = url.Values{}
	var others []string
	for pair := range strings.SplitSeq(query, "&") {
		if name, escaped, _ := strings.Cut(pair, "="); slices.Contains(names, name) {
			value, err := url.QueryUnescape(escaped)
			if err != nil {
				return "", nil, fmt.Errorf("parameter %s has a stray %%", name)
			}
			taken.Add(name, value)
		} else if name != "" {
			others = append(others, pair)
		}
	}
	if len(others) > 0 {
		rest += "?" + strings.Join(others, "&")
	}
	return rest, taken, nil
}
