package zookeeper

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// ensembleNode lists the members of an ensemble, and is empty on a standalone server.
const ensembleNode = "/zookeeper/config"

func (l *lease) Diagnose(ctx context.Context) ([]driver.Finding, error) {
	config, err := call(ctx, l, func() ([]byte, error) {
		config, _, err := l.conn.Get(ensembleNode)
		return config, err
	})
	if is(err, zk.ErrNoNode, zk.ErrNoAuth) {
		return []driver.Finding{{
			Problem: "the size of the ensemble is unknown, because " + ensembleNode + " cannot be read",
			Remedy:  "check by hand that it has three or five servers",
		}}, nil
	}
	if err != nil {
		return nil, err
	}
	return ensembleFindings(strings.Count(string(config), ":participant"), len(l.config.Servers)), nil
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
