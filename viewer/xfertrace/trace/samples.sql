-- Sampled timing records kernels in full only within its samples.

-- The spans of each API's timing. The last has no `finish`.
CREATE VIEW timing_periods AS
SELECT process, api, mode::VARCHAR AS mode, time AS start,
    lead(time) OVER (PARTITION BY process, api ORDER BY time) AS finish
FROM raw.timing_spans;

-- The samples, numbered from 1 in their process. A process that was timed throughout has none.
CREATE VIEW samples AS
SELECT process, start, coalesce(finish, 9223372036854775807) AS finish,
    row_number() OVER (PARTITION BY process ORDER BY start) AS number
FROM timing_periods
SEMI JOIN (FROM timing_periods WHERE mode = 'BETWEEN_SAMPLES') USING (process)
WHERE mode = 'SAMPLE';
