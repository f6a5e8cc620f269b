"""What a task adds to the model report: text, charts and tables of aggregates, and never a row."""

from pydantic import BaseModel


class Series(BaseModel):
    name: str
    x: list[float]
    y: list[float]
    is_reference: bool = False


class Chart(BaseModel):
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    y_range: tuple[float, float] | None = None


class Grid(BaseModel):
    title: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""


class Section(BaseModel):
    title: str
    paragraphs: list[str] = []
    charts: list[Chart] = []
    tables: list[Grid] = []
