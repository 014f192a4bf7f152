-- imports: parts/descriptor
-- KEYS: any, for its node. Gives the time there.
return now()
