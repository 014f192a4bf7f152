-- imports: parts/field_expiry
-- Gives 1 if the server has TTLs on fields.
return has_field_ttls and 1 or 0
