// A page that holds its one response.

const saved = JSON.parse(byId("saved").textContent);
const { name: modelName, version } = saved.response.model;
byId("model-name").textContent = version === null ? modelName : `${modelName}, version ${version}`;
showNotes(saved.notes);
new Results(byId("results"), saved.response, new Map(saved.pictures), null);
