-- A PostgreSQL store of version 2, as pg_dump --inserts wrote it.

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;

CREATE FUNCTION public.ticketd_commit(log_id bigint, w_commit integer[], w_ledger text[], w_after bigint[], w_after_id bytea[], w_head bigint[], w_head_id bytea[], w_deadline bigint[], c_commit integer[], c_ledger text[], c_position bigint[], c_id bytea[], c_checksum bigint[], c_payload bytea[], c_removal boolean[], OUT refused integer[], OUT end_position bigint, OUT end_id bigint) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
END $$;

CREATE TABLE public.ticketd_entries (
    ledger text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    id bytea NOT NULL,
    checksum bigint NOT NULL,
    payload bytea
);
ALTER TABLE ONLY public.ticketd_entries ALTER COLUMN payload SET STORAGE EXTERNAL;

CREATE TABLE public.ticketd_heads (
    name text NOT NULL COLLATE pg_catalog."C",
    head bigint NOT NULL,
    head_id bytea NOT NULL,
    deadline bigint NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE public.ticketd_log (
    "position" bigint NOT NULL,
    id bigint NOT NULL,
    ledger text NOT NULL COLLATE pg_catalog."C",
    entry bigint NOT NULL,
    entry_id bytea NOT NULL,
    removed boolean NOT NULL
);

CREATE TABLE public.ticketd_schema (
    version integer NOT NULL
);

CREATE TABLE public.ticketd_snapshots (
    ledger text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    id bytea NOT NULL,
    checksum bigint NOT NULL,
    data bytea
);

INSERT INTO public.ticketd_entries VALUES ('catalogue', 1, '\x186efc97f8be13cddfd1a504d469f9e1', 2857099614, '\x010302036f6c64');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 2, '\xc2ee0a08fc6801549dcf3b2047a68c74', 2979688362, '\x010202036f6c64');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 3, '\x60b0bc85d4f7aadbfe0454d0b37d4c66', 495262428, '\x010301026731');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 1, '\x8fa02e4c7beb5a7a317510c1280d6111', 978624598, '\x0180c8a6abad340101f7017b2273746f7073223a5b7b226e616d65223a22e58c97e4baace58d97227d2c7b226e616d65223a22e58d97e4baace58d97227d2c7b226e616d65223a22e4b88ae6b5b7e899b9e6a1a5227d5d2c22636c6173736573223a5b7b226e616d65223a227365636f6e64222c2263617273223a5b7b226e616d65223a2232222c227365617473223a352c22726f77223a224142437c4446222c2266697273745f726f77223a317d5d7d2c7b226e616d65223a227374616e64696e67222c2273746f636b223a327d5d2c22686f6c64223a2231356d222c22657874656e73696f6e223a2231356d222c226d61785f7065725f6275796572223a347d');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 2, '\x24a93b360fbdab7ae421cb7864b71228', 2875503072, '\x0180c8a6abad340400020304');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 3, '\x991642dd25c2700ff06caefedcf646bb', 1795711439, '\x0180c8a6abad3405000103');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 4, '\xa238339129bcf6a2e0f39cedb73ae6d7', 1940561965, '\x0180c8a6abad3406010500000103a0f7360003e69d8ea7937b64b8caa58f03721bb6bacf5c7888990d10edeba11903000102');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 5, '\x8eeadd228069bf05caaf0ed5d8487150', 2095817698, '\x0180c8a6abad340801');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 6, '\x2e734b723ed7c4e61780981d7a8ff927', 3522587203, '\x0180c8a6abad3406020000010201a0f7360101620100');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 7, '\x6170100efe29ccecd82c3313e0106e53', 3124323878, '\x0180c8a6abad340b02c0ee6d');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 8, '\xec909e0c39b526a0a76e2249c5e63f27', 1305108276, '\x0180c8a6abad34060302000002028095f52a00016300');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 9, '\x8ff6c8de5a9abef5d5e52bbe77cef67e', 2309385238, '\x0180c8a6abad340c0101010703a0f736020103');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 10, '\xea8ff8ff4651be1b6ed63aa854cf8762', 1918690063, '\x0180c8a6abad340803');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 11, '\x6d859adfd907a3d766b2dc8f562ef603', 3645860476, '\x0180c8a6abad3402');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 12, '\x03e3027e1e471e9e4a87f7bd3424fe83', 3826597511, '\x0180c8a6abad3403');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 13, '\x682c99609e75b31f19352b6319ab49aa', 1487290632, '\x0180c8a6abad3406040001000202a0f73600016400');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 14, '\xabd512120dbcd0d842687e4d8fba9cf1', 1250690816, '\x0180c8a6abad340904');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 15, '\xa3df291e4e6835605d919540c09f5f5c', 4062290100, '\x0180c8a6abad3406050001000201a0f73600016500');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 16, '\x26531efde64fc90000fdb9d5215ffd9b', 3365090421, '\x0180c8a6abad340805');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 17, '\x5279bea88af34e2deb04de80a05ce726', 2766440510, '\x0180c8a6abad340c050100');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 18, '\xcc06ce2068a327301db399a296608bda', 1598887545, '\x0180a582adad340a020101f7017b2273746f7073223a5b7b226e616d65223a22e58c97e4baace58d97227d2c7b226e616d65223a22e58d97e4baace58d97227d2c7b226e616d65223a22e4b88ae6b5b7e899b9e6a1a5227d5d2c22636c6173736573223a5b7b226e616d65223a227365636f6e64222c2263617273223a5b7b226e616d65223a2232222c227365617473223a352c22726f77223a224142437c4446222c2266697273745f726f77223a317d5d7d2c7b226e616d65223a227374616e64696e67222c2273746f636b223a337d5d2c22686f6c64223a2231356d222c22657874656e73696f6e223a2231356d222c226d61785f7065725f6275796572223a347d');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 19, '\xc49d68f8e609062be447610455089cfe', 1794925997, '\x0180a582adad3406060001000203a0f73600016600');
INSERT INTO public.ticketd_entries VALUES ('sale/00000001/g1', 20, '\xd503c7bd411b6068adad8073494caea1', 2304262932, '\x0180a582adad340607020100020180b8992900016700');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 4, '\xd5436710d0fe6e52c817415bc9965e12', 784242239, '\x010101026731');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 5, '\x9db65e2581949422d0272cf47b67fee2', 2676071873, '\x010308026732');
INSERT INTO public.ticketd_entries VALUES ('sale/00000008/g2', 1, '\xa593657460bd01fe99983b9e8b7faaee', 1168964249, '\x0280a582adad340108ec017b2273746f7073223a5b7b226e616d65223a22e58c97e4baace58d97227d2c7b226e616d65223a22e58d97e4baace58d97227d2c7b226e616d65223a22e4b88ae6b5b7e899b9e6a1a5227d5d2c22636c6173736573223a5b7b226e616d65223a227365636f6e64222c2263617273223a5b7b226e616d65223a2232222c227365617473223a3930302c22726f77223a224142437c4446222c2266697273745f726f77223a317d5d7d2c7b226e616d65223a227374616e64696e67222c2273746f636b223a3130303030307d5d2c22686f6c64223a2231356d222c22657874656e73696f6e223a2231356d227d');
INSERT INTO public.ticketd_entries VALUES ('sale/00000008/g2', 2, '\x6c73d57e03a14aea2bf831f05f2fda79', 1823726324, '\x0280a582adad3406010000000201a0f73600000100');
INSERT INTO public.ticketd_entries VALUES ('sale/00000008/g2', 3, '\xdb0d308cf6022380796c51b0b00e232b', 1292644985, '\x0280a582adad340801');
INSERT INTO public.ticketd_entries VALUES ('sale/00000008/g2', 4, '\xae296199fc6c694d240f16e1b80ca5a1', 3686520333, '\x0280a582adad3406022100000202a0f73600008254c329a92850f6d539dd376f4816ee5c8dda8fec23217802010202027031027032');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 6, '\xfe5da529590f35f6e79cfd3804924b24', 1215960733, '\x010108026732');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 7, '\xb35a256763a332e3c0a2dd8a0a7cc603', 1114113117, '\x01030709e6bc94e594b1e4bc9a');
INSERT INTO public.ticketd_entries VALUES ('sale/00000007/演唱会', 1, '\x6a396713922e3400f7f1d4acefd2d735', 2308881046, '\x0180a582adad3401074a7b22636c6173736573223a5b7b226e616d65223a2267656e6572616c222c2273746f636b223a31307d5d2c22686f6c64223a2231356d222c22657874656e73696f6e223a2231356d227d');
INSERT INTO public.ticketd_entries VALUES ('sale/00000007/演唱会', 2, '\xa8be1621ae57e3357cce406ef5902680', 1660574551, '\x0180a582adad3406010000000101a0f736000000');
INSERT INTO public.ticketd_entries VALUES ('catalogue', 8, '\xa0618103e04397c8d5814aba9a7845a0', 4250163845, '\x01010709e6bc94e594b1e4bc9a');

INSERT INTO public.ticketd_heads VALUES ('sale/00000001/g1', 20, '\xd503c7bd411b6068adad8073494caea1', 1798881300000);
INSERT INTO public.ticketd_heads VALUES ('sale/00000008/g2', 4, '\xae296199fc6c694d240f16e1b80ca5a1', 1798881300000);
INSERT INTO public.ticketd_heads VALUES ('sale/00000007/演唱会', 2, '\xa8be1621ae57e3357cce406ef5902680', 1798881300000);
INSERT INTO public.ticketd_heads VALUES ('catalogue', 8, '\xa0618103e04397c8d5814aba9a7845a0', 0);

INSERT INTO public.ticketd_log VALUES (1, 821663840327704939, 'catalogue', 1, '\x186efc97f8be13cddfd1a504d469f9e1', false);
INSERT INTO public.ticketd_log VALUES (2, 1712090329459922542, 'catalogue', 2, '\xc2ee0a08fc6801549dcf3b2047a68c74', false);
INSERT INTO public.ticketd_log VALUES (3, 4008248933037181462, 'catalogue', 3, '\x60b0bc85d4f7aadbfe0454d0b37d4c66', false);
INSERT INTO public.ticketd_log VALUES (4, 6958301639321448521, 'sale/00000001/g1', 1, '\x8fa02e4c7beb5a7a317510c1280d6111', false);
INSERT INTO public.ticketd_log VALUES (5, 6958301639321448521, 'sale/00000001/g1', 2, '\x24a93b360fbdab7ae421cb7864b71228', false);
INSERT INTO public.ticketd_log VALUES (6, 6958301639321448521, 'sale/00000001/g1', 3, '\x991642dd25c2700ff06caefedcf646bb', false);
INSERT INTO public.ticketd_log VALUES (7, 6958301639321448521, 'sale/00000001/g1', 4, '\xa238339129bcf6a2e0f39cedb73ae6d7', false);
INSERT INTO public.ticketd_log VALUES (8, 6958301639321448521, 'sale/00000001/g1', 5, '\x8eeadd228069bf05caaf0ed5d8487150', false);
INSERT INTO public.ticketd_log VALUES (9, 6958301639321448521, 'sale/00000001/g1', 6, '\x2e734b723ed7c4e61780981d7a8ff927', false);
INSERT INTO public.ticketd_log VALUES (10, 6958301639321448521, 'sale/00000001/g1', 7, '\x6170100efe29ccecd82c3313e0106e53', false);
INSERT INTO public.ticketd_log VALUES (11, 6958301639321448521, 'sale/00000001/g1', 8, '\xec909e0c39b526a0a76e2249c5e63f27', false);
INSERT INTO public.ticketd_log VALUES (12, 6958301639321448521, 'sale/00000001/g1', 9, '\x8ff6c8de5a9abef5d5e52bbe77cef67e', false);
INSERT INTO public.ticketd_log VALUES (13, 6958301639321448521, 'sale/00000001/g1', 10, '\xea8ff8ff4651be1b6ed63aa854cf8762', false);
INSERT INTO public.ticketd_log VALUES (14, 6958301639321448521, 'sale/00000001/g1', 11, '\x6d859adfd907a3d766b2dc8f562ef603', false);
INSERT INTO public.ticketd_log VALUES (15, 6958301639321448521, 'sale/00000001/g1', 12, '\x03e3027e1e471e9e4a87f7bd3424fe83', false);
INSERT INTO public.ticketd_log VALUES (16, 6958301639321448521, 'sale/00000001/g1', 13, '\x682c99609e75b31f19352b6319ab49aa', false);
INSERT INTO public.ticketd_log VALUES (17, 6958301639321448521, 'sale/00000001/g1', 14, '\xabd512120dbcd0d842687e4d8fba9cf1', false);
INSERT INTO public.ticketd_log VALUES (18, 6958301639321448521, 'sale/00000001/g1', 15, '\xa3df291e4e6835605d919540c09f5f5c', false);
INSERT INTO public.ticketd_log VALUES (19, 6958301639321448521, 'sale/00000001/g1', 16, '\x26531efde64fc90000fdb9d5215ffd9b', false);
INSERT INTO public.ticketd_log VALUES (20, 6958301639321448521, 'sale/00000001/g1', 17, '\x5279bea88af34e2deb04de80a05ce726', false);
INSERT INTO public.ticketd_log VALUES (21, 6958301639321448521, 'sale/00000001/g1', 18, '\xcc06ce2068a327301db399a296608bda', false);
INSERT INTO public.ticketd_log VALUES (22, 6958301639321448521, 'sale/00000001/g1', 19, '\xc49d68f8e609062be447610455089cfe', false);
INSERT INTO public.ticketd_log VALUES (23, 6958301639321448521, 'sale/00000001/g1', 20, '\xd503c7bd411b6068adad8073494caea1', false);
INSERT INTO public.ticketd_log VALUES (24, 593390044736758829, 'catalogue', 4, '\xd5436710d0fe6e52c817415bc9965e12', false);
INSERT INTO public.ticketd_log VALUES (25, 8895819164541625916, 'catalogue', 5, '\x9db65e2581949422d0272cf47b67fee2', false);
INSERT INTO public.ticketd_log VALUES (26, 8309889786043655250, 'sale/00000008/g2', 1, '\xa593657460bd01fe99983b9e8b7faaee', false);
INSERT INTO public.ticketd_log VALUES (27, 8309889786043655250, 'sale/00000008/g2', 2, '\x6c73d57e03a14aea2bf831f05f2fda79', false);
INSERT INTO public.ticketd_log VALUES (28, 8309889786043655250, 'sale/00000008/g2', 3, '\xdb0d308cf6022380796c51b0b00e232b', false);
INSERT INTO public.ticketd_log VALUES (29, 8309889786043655250, 'sale/00000008/g2', 4, '\xae296199fc6c694d240f16e1b80ca5a1', false);
INSERT INTO public.ticketd_log VALUES (30, 4854252402207510536, 'catalogue', 6, '\xfe5da529590f35f6e79cfd3804924b24', false);
INSERT INTO public.ticketd_log VALUES (31, 7099988988397306400, 'catalogue', 7, '\xb35a256763a332e3c0a2dd8a0a7cc603', false);
INSERT INTO public.ticketd_log VALUES (32, 8633561273009474610, 'sale/00000007/演唱会', 1, '\x6a396713922e3400f7f1d4acefd2d735', false);
INSERT INTO public.ticketd_log VALUES (33, 8633561273009474610, 'sale/00000007/演唱会', 2, '\xa8be1621ae57e3357cce406ef5902680', false);
INSERT INTO public.ticketd_log VALUES (34, 3154442651905144157, 'catalogue', 8, '\xa0618103e04397c8d5814aba9a7845a0', false);
INSERT INTO public.ticketd_log VALUES (35, 3971842132259514901, 'gone', 1, '\x4c661dcc40bf8afb6152df88b5f6a088', false);
INSERT INTO public.ticketd_log VALUES (36, 401607042733240987, 'gone', 1, '\x4c661dcc40bf8afb6152df88b5f6a088', true);

INSERT INTO public.ticketd_schema VALUES (2);

INSERT INTO public.ticketd_snapshots VALUES ('catalogue', 8, '\xa0618103e04397c8d5814aba9a7845a0', 54315447, '\x736e617073686f74');

ALTER TABLE ONLY public.ticketd_entries
    ADD CONSTRAINT ticketd_entries_pkey PRIMARY KEY (ledger, "position");

ALTER TABLE ONLY public.ticketd_heads
    ADD CONSTRAINT ticketd_ledgers_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.ticketd_log
    ADD CONSTRAINT ticketd_log_pkey PRIMARY KEY ("position");

ALTER TABLE ONLY public.ticketd_schema
    ADD CONSTRAINT ticketd_schema_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.ticketd_snapshots
    ADD CONSTRAINT ticketd_snapshots_pkey PRIMARY KEY (ledger);

CREATE INDEX ticketd_deadlines ON public.ticketd_heads USING btree (deadline) WHERE (deadline > 0);

ALTER TABLE ONLY public.ticketd_snapshots
    ADD CONSTRAINT ticketd_snapshots_ledger_fkey FOREIGN KEY (ledger) REFERENCES public.ticketd_heads(name) ON DELETE CASCADE;
