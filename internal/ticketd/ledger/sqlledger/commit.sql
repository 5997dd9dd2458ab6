-- ticketd_commit makes each of several commits whose conditions all hold. The
-- w_ arrays have an element for each write, and the c_ arrays one for each change.
-- It returns the numbers of the commits that it refused, and the log's end.
--
-- Being one statement, it cannot leave a lock behind for a client that freezes.
-- Its plans are made once, and must suit tables that were empty then.
CREATE FUNCTION ticketd_commit(
	log_id bigint,
	w_commit int[], w_ledger text[], w_after bigint[], w_after_id bytea[], w_head bigint[], w_head_id bytea[], w_deadline bigint[],
	c_commit int[], c_ledger text[], c_position bigint[], c_id bytea[], c_checksum bigint[], c_payload bytea[], c_removal boolean[],
	OUT refused int[], OUT end_position bigint, OUT end_id bigint
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
	gone text[] := '{}';
	logged bigint;
BEGIN
	-- Writers take turns from here until they are visible.
	PERFORM FROM ticketd_schema FOR UPDATE;

	-- A write whose new head is 0 is a removal, which an absent ledger passes.
	refused := ARRAY(
		SELECT w.commit FROM unnest(w_commit, w_ledger, w_after, w_after_id, w_head) w(commit, ledger, after, after_id, head)
		WHERE NOT coalesce(
			(SELECT h.head = w.after AND h.head_id = w.after_id FROM ticketd_heads h WHERE h.name = w.ledger),
			w.after = 0 OR w.head = 0));

	IF true = ANY (c_removal) THEN
		WITH removed AS (
			DELETE FROM ticketd_heads WHERE name = ANY (ARRAY(
				SELECT ledger FROM unnest(w_commit, w_ledger, w_head) w(commit, ledger, head) WHERE head = 0 AND commit <> ALL (refused)))
			RETURNING name
		) SELECT ARRAY(SELECT name FROM removed) INTO gone;
		DELETE FROM ticketd_entries WHERE ledger = ANY (gone);
	END IF;

	SELECT position, id INTO end_position, end_id FROM ticketd_log ORDER BY position DESC LIMIT 1;
	end_position := coalesce(end_position, 0);

	WITH heads AS (
		INSERT INTO ticketd_heads
		SELECT ledger, head, head_id, deadline FROM unnest(w_commit, w_ledger, w_head, w_head_id, w_deadline) w(commit, ledger, head, head_id, deadline)
		WHERE head > 0 AND commit <> ALL (refused)
		ON CONFLICT (name) DO UPDATE SET head = excluded.head, head_id = excluded.head_id, deadline = excluded.deadline
	), entries AS (
		INSERT INTO ticketd_entries
		SELECT ledger, position, id, checksum, payload
		FROM unnest(c_commit, c_ledger, c_position, c_id, c_checksum, c_payload, c_removal) c(commit, ledger, position, id, checksum, payload, removal)
		WHERE NOT removal AND commit <> ALL (refused)
	)
	INSERT INTO ticketd_log
	SELECT end_position + row_number() OVER (ORDER BY n), log_id, ledger, position, id, removal
	FROM unnest(c_commit, c_ledger, c_position, c_id, c_removal) WITH ORDINALITY c(commit, ledger, position, id, removal, n)
	WHERE commit <> ALL (refused) AND (NOT removal OR ledger = ANY (gone));

	GET DIAGNOSTICS logged = ROW_COUNT;
	end_position := end_position + logged;
	end_id := CASE WHEN logged > 0 THEN log_id ELSE coalesce(end_id, 0) END;
END $$
