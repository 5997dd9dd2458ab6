package sql

import (
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// symptom is a fault in a server's set-up.
type symptom struct {
	condition string // in SQL
	problem   string
	remedy    string
}

// checkSettings refuses a server on which locks cannot work.
func (s *session) checkSettings(ctx context.Context) error {
	found, err := s.examine(ctx, s.obstacles)
	if len(found) > 0 {
		return refused(found[0].Problem + ": " + found[0].Remedy)
	}
	return err
}

// examine tests all the symptoms in one query.
func (s *session) examine(ctx context.Context, symptoms []symptom) ([]driver.Finding, error) {
	present := make([]bool, len(symptoms))
	into := make([]any, len(symptoms))
	for i := range present {
		into[i] = &present[i]
	}
	query := "SELECT " + list(symptoms, func(y symptom) string { return y.condition })
	if err := s.scan(ctx, query, into...); err != nil {
		return nil, err
	}
	var findings []driver.Finding
	for i, y := range symptoms {
		if present[i] {
			findings = append(findings, driver.Finding{Problem: y.problem, Remedy: y.remedy})
		}
	}
	return findings, nil
}

// Diagnose tests one symptom at a time, since a server may lack a setting or hide it from us.
func (l *lease) Diagnose(ctx context.Context) (findings []driver.Finding, err error) {
	err = l.call(ctx, func(ctx context.Context, s *session) error {
		for _, y := range s.weaknesses {
			found, err := s.examine(ctx, []symptom{y})
			switch {
			case err == nil, s.isMissing(err):
				findings = append(findings, found...)
			case s.refuses(err):
				findings = append(findings, driver.Finding{
					Problem: fmt.Sprintf("could not check whether %s (%v)", y.problem, err),
					Remedy:  "diagnose as a user who may read the server's status",
				})
			default:
				return err
			}
		}
		return nil
	})
	return findings, err
}
