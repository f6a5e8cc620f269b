"""The page that shows explanations."""
