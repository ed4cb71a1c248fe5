"""Tables of values, HL7 v2 messages and FHIR resources, to panels in the analytes' own units."""
