package zookeeper

import (
	"context"
	"fmt"
	"strings"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// ensembleNode lists the members of an ensemble, and is empty on a standalone server.
const ensembleNode = "/zookeeper/config"

func (l *lease) Diagnose(ctx context.Context) ([]driver.Finding, error) {
	config := l.session.Do(ctx, zkwire.Get(ensembleNode))
	if is(config.Err, zkwire.ErrNoNode, zkwire.ErrNoAuth) {
		return []driver.Finding{{
			Problem: "the size of the ensemble is unknown, because " + ensembleNode + " cannot be read",
			Remedy:  "check by hand that it has three or five servers",
		}}, nil
	}
	if config.Err != nil {
		return nil, translate(config.Err)
	}
	return ensembleFindings(strings.Count(string(config.Data), ":participant"), len(l.wire.Servers)), nil
}

func ensembleFindings(voters, listed int) []driver.Finding {
	switch {
	case voters < 3:
		return []driver.Finding{{
			Problem: fmt.Sprintf("a lone ZooKeeper (%d voting): while one machine is down all locks are lost, and if its disk is lost tokens start again", max(voters, 1)),
			Remedy:  "run an ensemble of three or five servers",
		}}
	case listed == 1:
		return []driver.Finding{{
			Problem: fmt.Sprintf("the URL names one address for %d servers: if that is one server, its failure loses all locks", voters),
			Remedy:  "list every server, separated by commas",
		}}
	}
	return nil
}
