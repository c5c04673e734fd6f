CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.acceptances (
    id bigint NOT NULL,
    project text NOT NULL,
    created_ms bigint NOT NULL,
    document text NOT NULL
);
CREATE SEQUENCE public.acceptances_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.acceptances_id_seq OWNED BY public.acceptances.id;
CREATE TABLE public.agents (
    name text NOT NULL,
    owner text NOT NULL,
    session bigint NOT NULL,
    pod text NOT NULL,
    state text NOT NULL,
    seen_ms bigint NOT NULL,
    offer text NOT NULL,
    CONSTRAINT agents_state_check CHECK ((state = ANY (ARRAY['working'::text, 'draining'::text, 'drained'::text])))
);
CREATE TABLE public.attempts (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    number bigint NOT NULL,
    agent text NOT NULL,
    state text NOT NULL,
    started_ms bigint NOT NULL,
    lease_until_ms bigint NOT NULL,
    fault text DEFAULT ''::text NOT NULL,
    log text DEFAULT ''::text NOT NULL,
    CONSTRAINT attempts_state_check CHECK ((state = ANY (ARRAY['running'::text, 'done'::text, 'failed'::text, 'cancelled'::text])))
);
CREATE SEQUENCE public.attempts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.attempts_id_seq OWNED BY public.attempts.id;
CREATE TABLE public.blobs (
    digest text NOT NULL,
    bytes bigint NOT NULL,
    used_ms bigint NOT NULL
);
CREATE TABLE public.cache (
    recipe text NOT NULL,
    inputs text NOT NULL,
    tier text NOT NULL,
    reads text NOT NULL,
    used_ms bigint NOT NULL,
    outcome text NOT NULL
);
CREATE TABLE public.early_reports (
    run_id bigint NOT NULL,
    report text NOT NULL,
    if_stopped text NOT NULL
);
CREATE TABLE public.errands (
    id bigint NOT NULL,
    key text NOT NULL,
    priority bigint NOT NULL,
    state text NOT NULL,
    tries bigint DEFAULT 0 NOT NULL,
    created_ms bigint NOT NULL,
    due_ms bigint NOT NULL,
    trace text NOT NULL,
    errand text NOT NULL,
    CONSTRAINT errands_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'done'::text])))
);
CREATE SEQUENCE public.errands_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.errands_id_seq OWNED BY public.errands.id;
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    key text NOT NULL,
    label text NOT NULL,
    case_name text NOT NULL,
    arch text NOT NULL,
    queue text NOT NULL,
    priority bigint NOT NULL,
    turn bigint NOT NULL,
    state text NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    queued_ms bigint NOT NULL,
    outcome text NOT NULL,
    CONSTRAINT jobs_state_check CHECK ((state = ANY (ARRAY['queued'::text, 'leased'::text, 'done'::text, 'cancelled'::text])))
);
CREATE SEQUENCE public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.leases (
    name text NOT NULL,
    holder text NOT NULL,
    until_ms bigint NOT NULL
);
CREATE TABLE public.marks (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.other_timings (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    project text NOT NULL,
    case_name text NOT NULL,
    name text NOT NULL,
    gpu text NOT NULL,
    head text NOT NULL,
    verdict text NOT NULL,
    change double precision NOT NULL,
    base_us double precision NOT NULL,
    head_us double precision NOT NULL
);
CREATE SEQUENCE public.other_timings_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.other_timings_id_seq OWNED BY public.other_timings.id;
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    owner text NOT NULL,
    run_id bigint NOT NULL,
    thread text NOT NULL,
    as_of_ms bigint NOT NULL,
    state text NOT NULL,
    tries bigint DEFAULT 0 NOT NULL,
    due_ms bigint NOT NULL,
    result text DEFAULT ''::text NOT NULL,
    letter text NOT NULL,
    CONSTRAINT outbox_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'posted'::text, 'silent'::text, 'shadow'::text, 'dropped'::text])))
);
CREATE SEQUENCE public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_id_seq OWNED BY public.outbox.id;
CREATE TABLE public.overviews (
    run_id bigint NOT NULL,
    document text NOT NULL
);
CREATE TABLE public.pools (
    name text NOT NULL,
    template text NOT NULL,
    size bigint NOT NULL,
    offer text NOT NULL
);
CREATE TABLE public.run_words (
    run_id bigint NOT NULL,
    result text NOT NULL,
    words text NOT NULL,
    about text
);
CREATE TABLE public.runs (
    id bigint NOT NULL,
    owner text NOT NULL,
    driver text NOT NULL,
    topic text NOT NULL,
    head text NOT NULL,
    priority bigint NOT NULL,
    trace text NOT NULL,
    title text NOT NULL,
    state text NOT NULL,
    verdict text DEFAULT ''::text NOT NULL,
    summary text DEFAULT ''::text NOT NULL,
    created_ms bigint NOT NULL,
    ended_ms bigint,
    request text NOT NULL,
    report text,
    expected_jobs bigint DEFAULT 0 NOT NULL,
    CONSTRAINT runs_state_check CHECK ((state = ANY (ARRAY['running'::text, 'done'::text, 'stopped'::text])))
);
CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.series (
    id bigint NOT NULL,
    project text NOT NULL,
    case_name text NOT NULL,
    name text NOT NULL,
    gpu text NOT NULL
);
CREATE SEQUENCE public.series_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.series_id_seq OWNED BY public.series.id;
CREATE TABLE public.specs (
    job_id bigint NOT NULL,
    trees text NOT NULL,
    spec text NOT NULL
);
CREATE TABLE public.timings (
    series_id bigint NOT NULL,
    committed_ms bigint NOT NULL,
    head text NOT NULL,
    base text NOT NULL,
    run_id bigint NOT NULL,
    verdict text NOT NULL,
    change double precision NOT NULL,
    base_us double precision NOT NULL,
    head_us double precision NOT NULL
);
ALTER TABLE ONLY public.acceptances ALTER COLUMN id SET DEFAULT nextval('public.acceptances_id_seq'::regclass);
ALTER TABLE ONLY public.attempts ALTER COLUMN id SET DEFAULT nextval('public.attempts_id_seq'::regclass);
ALTER TABLE ONLY public.errands ALTER COLUMN id SET DEFAULT nextval('public.errands_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.other_timings ALTER COLUMN id SET DEFAULT nextval('public.other_timings_id_seq'::regclass);
ALTER TABLE ONLY public.outbox ALTER COLUMN id SET DEFAULT nextval('public.outbox_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.series ALTER COLUMN id SET DEFAULT nextval('public.series_id_seq'::regclass);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.acceptances
    ADD CONSTRAINT acceptances_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.cache
    ADD CONSTRAINT cache_pkey PRIMARY KEY (recipe, inputs, tier);
ALTER TABLE ONLY public.early_reports
    ADD CONSTRAINT early_reports_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.errands
    ADD CONSTRAINT errands_key_key UNIQUE (key);
ALTER TABLE ONLY public.errands
    ADD CONSTRAINT errands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_run_id_key_key UNIQUE (run_id, key);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.other_timings
    ADD CONSTRAINT other_timings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.overviews
    ADD CONSTRAINT overviews_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.run_words
    ADD CONSTRAINT run_words_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_project_case_name_name_gpu_key UNIQUE (project, case_name, name, gpu);
ALTER TABLE ONLY public.specs
    ADD CONSTRAINT specs_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.timings
    ADD CONSTRAINT timings_pkey PRIMARY KEY (series_id, committed_ms, head, base);
CREATE INDEX acceptances_by_project ON public.acceptances USING btree (project, id);
CREATE INDEX attempts_of_agent ON public.attempts USING btree (agent, started_ms);
CREATE INDEX attempts_of_job ON public.attempts USING btree (job_id);
CREATE INDEX attempts_running ON public.attempts USING btree (agent) WHERE (state = 'running'::text);
CREATE INDEX blobs_by_use ON public.blobs USING btree (used_ms);
CREATE INDEX errands_pending ON public.errands USING btree (priority, id) WHERE (state = 'pending'::text);
CREATE INDEX jobs_in_order ON public.jobs USING btree (run_id, id);
CREATE INDEX jobs_of_case ON public.jobs USING btree (run_id, case_name, id);
CREATE INDEX jobs_queued ON public.jobs USING btree (queue, priority, turn, id) WHERE (state = 'queued'::text);
CREATE INDEX other_timings_by_name ON public.other_timings USING btree (name, id);
CREATE INDEX other_timings_of_run ON public.other_timings USING btree (run_id);
CREATE INDEX outbox_by_state ON public.outbox USING btree (state, due_ms);
CREATE INDEX outbox_of_run ON public.outbox USING btree (run_id);
CREATE INDEX outbox_of_thread ON public.outbox USING btree (thread);
CREATE INDEX runs_by_end ON public.runs USING btree (ended_ms);
CREATE INDEX runs_by_topic ON public.runs USING btree (topic, id);
CREATE INDEX runs_running ON public.runs USING btree (owner) WHERE (state = 'running'::text);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.early_reports
    ADD CONSTRAINT early_reports_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.other_timings
    ADD CONSTRAINT other_timings_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.overviews
    ADD CONSTRAINT overviews_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.run_words
    ADD CONSTRAINT run_words_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.specs
    ADD CONSTRAINT specs_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.timings
    ADD CONSTRAINT timings_series_id_fkey FOREIGN KEY (series_id) REFERENCES public.series(id);
INSERT INTO public._sqlx_migrations VALUES (1, 'farm', '2026-12-31 22:29:54.612285+00', true, '\xebc7b96ad2531eb5023a74838b146384273f01dfbb9ca4b95a4f369d5ac34f1b1948ef2514cdf8d3973208d6daebd8c8', 42043919);
INSERT INTO public._sqlx_migrations VALUES (2, 'farm', '2026-12-31 22:29:54.655604+00', true, '\x90e8f74d7a668c92f85ba290482988392b3b600c3e7ab7c32f595af2a85333c7e54db8e8d7415b12d1699c2caec7fca3', 4649374);
INSERT INTO public._sqlx_migrations VALUES (3, 'farm', '2026-12-31 22:29:54.660857+00', true, '\x39c5a0d237e1d7d44ccea5695e3aa52af9777af71100a58e42f552c4ae6060850a2789756b2d2d5acb9f8874a756f5f3', 3696633);
INSERT INTO public._sqlx_migrations VALUES (4, 'farm', '2026-12-31 22:29:54.664955+00', true, '\x8d827a23252d6d73d7cb52e6ff6a544e1881054879f78a0a53c91859b0a7a33e0abe7e21e83c6f1c0861b42aa3256e9f', 10875030);
